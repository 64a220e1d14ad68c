# The basic example, and a second StatefulSet that supplies one hidden, non-voting member for reports.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [main, reports]
# Every sidecar must see the pods of both StatefulSets.
patches:
  - target: { kind: StatefulSet }
    patch: |
      - op: add
        path: /spec/template/spec/initContainers/0/env/-
        value: { name: MONGO_SIDECAR_POD_LABELS, value: app=mongo }
      - op: add
        path: /spec/template/spec/initContainers/0/env/-
        value: { name: KUBERNETES_MONGO_SERVICE_NAME, value: mongo }
