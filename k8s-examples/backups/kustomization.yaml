# The basic example with backups: a second StatefulSet supplies a hidden member, whose files are copied to a claim. See docs/backups.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [main, member, store.yaml]
# Every sidecar must see the pods of both StatefulSets.
patches:
  - target: { kind: StatefulSet }
    patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: { name: any }
      spec:
        template:
          spec:
            initContainers:
              - name: sidecar
                env:
                  - { name: MONGO_SIDECAR_POD_LABELS, value: app=mongo }
                  - { name: KUBERNETES_MONGO_SERVICE_NAME, value: mongo }
