# 0 stops the set, and keeps its claims.
replicas: 3
replicaSetName: rs0
clusterDomain: cluster.local
# The StatefulSet's name. By default it is the release's, with -mongo added unless that is in it.
fullnameOverride: ""

mongod:
  image: docker.io/library/mongo:8.0
  # The configuration file, such as { operationProfiling: { mode: slowOp } }. The chart's flags outrank it.
  config: {}
  extraArgs: []
  # Lists as in a container's spec.
  extraEnv: []
  extraVolumeMounts: []
  # The cache is half of what the memory limit, or else the request, has above 1Gi, and at least 256Mi.
  # A cache size in config or extraArgs outranks that. A request above its limit is lowered to it.
  resources:
    requests: { cpu: 250m, memory: 2Gi }

sidecar:
  # The image that you built from this repository. This is the full name of a local mongo-k8s-sidecar:dev.
  image: docker.io/library/mongo-k8s-sidecar:dev
  # Further settings, as in docs/settings.md.
  env: {}
  extraVolumeMounts: []
  resources:
    requests: { cpu: 20m, memory: 96Mi }
    limits: { memory: 256Mi }

storage:
  # Enough for a trial. Read "Sizing" in docs/chart.md before you install: this is hard to change later.
  size: 2Gi
  # Empty for the cluster's default.
  className: ""
  # Claims are called <claimName>-<name>-<ordinal>. Those that exist already are used as they are.
  claimName: data
  # The directory in the volume that holds the data. If the data is in another, mongod does not start.
  subPath: ""
  # Skips that check, which needs sh in mongod's image.
  ignoreOtherData: false
  # Retain or Delete. whenDeleted=Delete deletes the claims of any StatefulSet that is deleted, as by an uninstall.
  # whenScaled=Delete deletes those of the pods that a scale-down removes: with `kubectl scale --replicas=0`, all.
  retention: { whenDeleted: Retain, whenScaled: Retain }

# Fills the claims of a new release. The users come with the data, so name the old login in auth.existingSecret.
restore:
  # VolumeSnapshots, for the first pods in order. The other pods copy the data from those.
  snapshots: []
  # Or claims to clone, in the same way.
  claims: []

auth:
  enabled: true
  # A Secret with keyfile, username and password. If empty, one is generated, and kept on uninstall like the volumes.
  existingSecret: ""
  # Each gets a Secret, <name>-user-<user>, with username, password, uri and, with TLS, ca.crt.
  #   - { name: app, database: shop, roles: [readWrite, read@reports] }
  # Its password is generated, unless existingSecret names a Secret with the key password.
  users: []

tls:
  enabled: false
  # A Secret with ca.crt, tls.crt and tls.key, for *.<name>.<namespace>.svc.<clusterDomain>. If empty, one is generated.
  # A renewal is served without a restart if it also has both in one file, tls-combined.pem.
  existingSecret: ""
  # With an issuer, cert-manager (1.15 or later) makes and renews that Secret: { name: our-ca, kind: ClusterIssuer }
  issuerRef: {}

# A member that votes and holds no data. Read "With an arbiter" in docs/availability.md first.
arbiter:
  enabled: false
  # MongoDB wants a default write concern before an arbiter joins.
  defaultWriteConcern: majority
  storageSize: 1Gi
  resources:
    requests: { cpu: 50m, memory: 256Mi }

# Members that have no vote, and that clients do not see: for reports and backups.
hidden:
  replicas: 0
  delaySeconds: 0

primaryService:
  enabled: true

# A Service for each pod, and a horizon, for clients outside the cluster. It needs TLS.
external:
  enabled: false
  # Where such a client reaches each pod. {pod} and {ordinal} stand for the pod's.
  address: "{pod}.example.com:27017"
  # With NodePort, the address's port becomes the node port, as in "db.example.com:3001{ordinal}".
  type: LoadBalancer
  # {pod} and {ordinal} work here too.
  annotations: {}
  # Empty lets in every address. It needs a LoadBalancer, or ClusterIP with networkPolicy.
  sourceRanges: []

networkPolicy:
  enabled: false
  # Who may connect to mongod, beside the members. By default, every pod of the namespace.
  clients:
    - podSelector: {}
  # Who may read the sidecars' status and metrics. By default, every pod of the cluster.
  monitoring:
    - namespaceSelector: {}

metrics:
  # Adds the prometheus.io annotations to the pods.
  enabled: true
  # These two need the Prometheus operator.
  podMonitor: false
  prometheusRule: false
  # Adds a ConfigMap that Grafana's dashboard sidecar loads.
  dashboard: false
  # For those three, as your Prometheus selects them.
  labels: {}

# helm install returns only when the set can survive a failure.
waitForSet: true

commonLabels: {}
commonAnnotations: {}
podLabels: {}
podAnnotations: {}
imagePullSecrets: []
priorityClassName: ""
nodeSelector: {}
# Unless this has a podAntiAffinity, the pods prefer different nodes and zones.
affinity: {}
tolerations: []
# A constraint without a labelSelector gets the set's. Name only keys that every node has.
topologySpreadConstraints:
  - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway }
extraInitContainers: []
extraContainers: []
extraVolumes: []

# Leaves out runAsUser, runAsGroup and fsGroup, which OpenShift assigns.
openshift: false
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 999
  runAsGroup: 999
  fsGroup: 999
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
containerSecurityContext:
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }
