# The basic StatefulSet again, as one hidden member without a vote, and with the container that takes the backups.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../basic]
patches:
  - target: { kind: "Service|ServiceAccount|Role|RoleBinding|PodDisruptionBudget" }
    patch: |
      { $patch: delete, apiVersion: v1, kind: Any, metadata: { name: any } }
  - path: statefulset.yaml
  - target: { kind: StatefulSet }
    patch: |
      - { op: replace, path: /metadata/name, value: mongo-backup }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --oplogSize=256 }
