# A feature whose `enabled` is null is off, and the chart refuses its other values, since they would have no effect.
# Write `enabled: false` to turn a feature off and keep its values.

# For a parent chart's `condition`. The chart also follows global.imageRegistry, global.imagePullSecrets and global.storageClass.
enabled: true
# 0 stops the set, and keeps its claims.
replicas: 3
replicaSetName: rs0
clusterDomain: cluster.local
# Tells this set from others in the same release, in names and selectors. By default it is the chart's alias, or mongo. It cannot change later.
nameOverride: ""
# The StatefulSet's name. By default it is <release>-<nameOverride>, or only the release's if both say mongo.
fullnameOverride: ""
# The headless Service's name, which is in every member's address. By default it is the StatefulSet's. It cannot change later.
serviceName: ""

mongod:
  image: docker.io/library/mongo:8.0
  # Such as "8.0". It is set once every member runs that release, and after that the older one no longer starts.
  featureCompatibilityVersion: ""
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
  # Enough for a trial: see "Sizing" in docs/chart.md. After you raise it, run `kubectl mongo-sidecar grow`.
  size: 2Gi
  # Empty for global.storageClass, or else the cluster's default.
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

# A hidden member whose files are copied each day. The oplog is copied every ten seconds, and both are checked. See docs/backups.md.
backup: &backup
  enabled: null
  # Where to: a claim that you have made, or a bucket.
  claim: ""
  s3:
    # s3://BUCKET/PATH, with a path that no other set uses.
    url: ""
    # For a server that is not Amazon's.
    endpoint: ""
    region: ""
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    existingSecret: ""
    # A Secret with ca.crt, for a server whose certificate comes from a private CA.
    caSecret: ""
    # For an endpoint that wants the bucket in the host name, and not in the path.
    bucketInHost: false
  # In place of s3.existingSecret, an account that has a role at your cloud. A restore uses it too.
  serviceAccountName: ""
  # A Secret whose entry `key` encrypts the backups. Keep a copy of that key outside the cluster.
  encryptionSecret: ""
  # For the backup container, as in a pod's spec.
  extraEnv: []
  extraVolumeMounts: []
  extraVolumes: []
  # In UTC.
  schedule: "0 2 * * *"
  checkSchedule: "0 4 * * *"
  keepDays: 7
  # It needs mongodump, mongorestore and mongod. By default it is mongod.image, and the official one has them.
  image: ""
  # The volume in which a check restores the whole database. By default it is an ephemeral claim of storage.size.
  scratch: {}
  resources:
    requests: { cpu: 100m, memory: 1Gi }

# Fills a new release. The users come with the data, so with snapshots or claims name the old login in auth.existingSecret.
restore: &restore
  snapshots: [] # VolumeSnapshots, for the first pods in order. The other pods copy the data from those.
  # Or claims to clone, in the same way.
  claims: []
  # Or a time from backups, such as "2026-03-01 14:05 UTC" or latest. The store's values are as under backup.
  time: ""
  claim: ""
  s3: { url: "", endpoint: "", region: "", existingSecret: "", caSecret: "", bucketInHost: false }
  encryptionSecret: ""
  extraEnv: []
  extraVolumeMounts: []
  extraVolumes: []
  # The id of the base to start from, if not the newest before that time.
  base: ""
  # False leaves out the backup's users and roles, as for a staging copy.
  users: true
  # An upgrade with any changed value tries a failed restore again. Change this value if no other needs to change.
  startOver: false

# JavaScript for mongosh, by file name. The scripts run in that order as the administrator, once, and only in a new set.
initScripts: {}

auth: &auth
  enabled: true
  # Also lets in clients that do not log in. It is the stage between off and on in a running set.
  transition: false
  # A Secret with keyfile, username and password. If empty, one is generated, and kept on uninstall like the volumes.
  existingSecret: ""
  # What that Secret calls them.
  secretKeys: { keyfile: keyfile, username: username, password: password }
  # The administrator's name, if that Secret does not hold it.
  username: ""
  # Each gets a Secret, <name>-user-<user>, with username, password, uri and, with TLS, ca.crt.
  #   - { name: app, database: shop, roles: [readWrite, read@reports] }
  # Its password is generated, unless existingSecret names a Secret that has it under the key password, or under passwordKey.
  # A user that leaves this list is dropped from MongoDB.
  users: []

tls: &tls
  enabled: null
  # A running set goes through allowTLS and preferTLS, in one upgrade each.
  mode: requireTLS
  # A Secret with ca.crt, tls.crt and tls.key, for *.<serviceName>.<namespace>.svc.<clusterDomain>. If empty, one is generated.
  # A renewal is served without a restart if it also has both in one file, tls-combined.pem.
  existingSecret: ""
  # With an issuer, cert-manager (1.15 or later) makes and renews that Secret: { name: our-ca, kind: ClusterIssuer }
  issuerRef: {}

# A member that votes and holds no data. Read "With an arbiter" in docs/safety.md first.
arbiter: &arbiter
  enabled: null
  # MongoDB wants a default write concern before an arbiter joins.
  defaultWriteConcern: majority
  # With two replicas, true or false must be given. While one of them is away, true lets majority writes succeed on the other alone,
  # and they are lost if its volume is. False makes them wait.
  oneCopyWrites: null
  storageSize: 1Gi
  resources:
    requests: { cpu: 50m, memory: 256Mi }

# Members that have no vote, and that clients do not see: for reports and backups.
hidden: &hidden
  replicas: null
  delaySeconds: 0

primaryService:
  enabled: true

# A Service for each pod, and a horizon, for clients outside the cluster. It needs TLS.
external: &external
  enabled: null
  # Where such a client reaches each pod. {pod} and {ordinal} stand for the pod's.
  address: "{pod}.example.com:27017"
  # With NodePort, the address's port becomes the node port, as in "db.example.com:3001{ordinal}".
  type: LoadBalancer
  # {pod} and {ordinal} work here too.
  annotations: {}
  # Who may connect. It must be given: [0.0.0.0/0] lets in every address. Narrower ranges need a LoadBalancer, or ClusterIP with networkPolicy.
  sourceRanges: []

networkPolicy: &networkPolicy
  enabled: null
  # Who may connect to mongod, beside the members. By default, every pod of the namespace.
  clients:
    - podSelector: {}
  # Who may read the sidecars' status, and the metrics. By default, every pod of the cluster.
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
  # Percona's exporter of the database's own metrics, in each pod that holds data. It gets its own login, and is scraped as the sidecar is.
  exporter: &exporter
    enabled: null
    image: docker.io/percona/mongodb_exporter:0.47.2
    # Such as --collector.dbstats.
    extraArgs: []
    resources:
      requests: { cpu: 20m, memory: 64Mi }

# helm install returns only when the set can survive a failure.
waitForSet: true
# When that wait fails, or the Job that makes the Secrets or runs initScripts. By default after 900, or a day in a restore.
hookDeadlineSeconds: null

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

# Not for you to set. The chart compares your values with these copies, to find those that would have no effect.
featureDefaults:
  arbiter: *arbiter
  auth: *auth
  backup: *backup
  external: *external
  hidden: *hidden
  metrics.exporter: *exporter
  networkPolicy: *networkPolicy
  restore: *restore
  tls: *tls
