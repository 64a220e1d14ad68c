apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [rbac.yaml, services.yaml, statefulset.yaml, disruption-budget.yaml]
# Point this at the image that you built.
images:
  - { name: docker.io/library/mongo-k8s-sidecar, newName: docker.io/library/mongo-k8s-sidecar, newTag: dev }
