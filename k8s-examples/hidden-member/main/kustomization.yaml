apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../basic]
patches:
  - target: { kind: Role }
    patch: |
      - { op: add, path: /rules/4/resourceNames/-, value: mongo-reports-0 }
      - { op: add, path: /rules/5/resourceNames/-, value: data-mongo-reports-0 }
