replicas: 3
replicaSetName: rs0
clusterDomain: cluster.local

mongod:
  image: mongo:8.0
  extraArgs: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }

sidecar:
  # The image that you built from this repository.
  image: mongo-k8s-sidecar:dev
  # Further settings, as in docs/settings.md.
  env: {}
  resources:
    requests: { cpu: 10m, memory: 96Mi }
    limits: { memory: 256Mi }

storage:
  size: 2Gi
  # Empty for the cluster's default.
  className: ""

auth:
  enabled: true
  # A Secret with keyfile, username and password. If empty, one is generated, and kept on uninstall like the volumes.
  # Tools that render the chart without a cluster (helm template, Argo CD) must name one.
  existingSecret: ""

tls:
  enabled: false
  # A Secret with ca.crt, tls.crt and tls.key, for *.<name>.<namespace>.svc.<clusterDomain>. If empty, one is generated.
  existingSecret: ""

primaryService:
  enabled: true

metrics:
  # Adds the prometheus.io annotations to the pods.
  enabled: true
  # Adds a PodMonitor, which needs the Prometheus operator.
  podMonitor: false
