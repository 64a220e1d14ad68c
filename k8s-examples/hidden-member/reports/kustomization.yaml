# The basic StatefulSet again, under another name and with member options.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../basic]
patches:
  - target: { kind: "Service|ServiceAccount|Role|RoleBinding|PodDisruptionBudget" }
    patch: |
      { $patch: delete, apiVersion: v1, kind: Any, metadata: { name: any } }
  - target: { kind: StatefulSet }
    patch: |
      - { op: replace, path: /metadata/name, value: mongo-reports }
      - { op: replace, path: /spec/replicas, value: 1 }
      - { op: add, path: /spec/selector/matchLabels/use, value: reports }
      - { op: add, path: /spec/template/metadata/labels/use, value: reports }
      - op: add
        path: /spec/template/metadata/annotations
        value:
          mongo-k8s-sidecar/hidden: "true"
          mongo-k8s-sidecar/votes: "0"
          mongo-k8s-sidecar/tags: use=reports
