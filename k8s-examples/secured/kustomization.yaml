# The basic example with a keyfile, an admin user and TLS. Run create-secrets.sh first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../basic]
patches:
  - path: statefulset.yaml
