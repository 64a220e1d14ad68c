apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../basic]
patches:
  - target: { kind: Role }
    patch: |
      - { op: add, path: /rules/4/resourceNames/-, value: mongo-backup-0 }
      - { op: add, path: /rules/5/resourceNames/-, value: data-mongo-backup-0 }
  # The backup member adds nothing to what the set can survive, so it counts neither in the budget nor in spreading the pods.
  - target: { kind: PodDisruptionBudget }
    patch: |
      - { op: add, path: /spec/selector/matchExpressions, value: [{ key: use, operator: DoesNotExist }] }
  - target: { kind: StatefulSet }
    patch: |
      - op: replace
        path: /spec/template/spec/topologySpreadConstraints/0/labelSelector
        value: { matchLabels: { app: mongo }, matchExpressions: [{ key: use, operator: DoesNotExist }] }
