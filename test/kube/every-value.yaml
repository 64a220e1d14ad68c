# Chart values for test/kube/chart.test.ts: every value that can be combined with the others, set to something other than its default.
replicas: 4
replicaSetName: orders
clusterDomain: corp.internal
nameOverride: stock
fullnameOverride: store
serviceName: store-headless
mongod:
  image: mongo:7.0
  featureCompatibilityVersion: "7.0"
  config: { net: { maxIncomingConnections: 2000000 } }
  extraArgs: [--quiet]
  extraEnv: [{ name: TZ, value: UTC }]
  extraVolumeMounts: [{ name: scratch, mountPath: /scratch }]
  resources: { requests: { cpu: "2" } }
sidecar:
  image: example.com/mongo-k8s-sidecar:1
  env: { MONGO_SIDECAR_DEAD_SECONDS: 1000000, KUBERNETES_CLUSTER_DOMAIN: corp.internal }
  extraVolumeMounts: [{ name: scratch, mountPath: /scratch }]
  resources: { limits: { memory: 300Mi } }
storage:
  size: 9Gi
  className: fast
  claimName: datadir
  subPath: data/db
  retention: { whenDeleted: Delete, whenScaled: Delete }
backup:
  enabled: true
  s3:
    {
      url: s3://backups/store,
      endpoint: "https://s3.example.com",
      region: north,
      existingSecret: s3,
      caSecret: s3-ca,
      bucketInHost: true,
    }
  encryptionSecret: backup-key
  extraEnv: [{ name: HTTPS_PROXY, value: "http://proxy:3128" }]
  extraVolumeMounts: [{ name: token, mountPath: /token }]
  extraVolumes: [{ name: token, secret: { secretName: token } }]
  serviceAccountName: uploader
  schedule: "@hourly"
  checkSchedule: "30 */6 * * *"
  keepDays: 30
  image: example.com/tools:1
  scratch: { persistentVolumeClaim: { claimName: scratch } }
  resources: { limits: { memory: 512Mi } }
restore: { snapshots: [monday] }
initScripts: { 1.js: "db.a.insertOne({ b: '$(c) {{ d }}' })" }
auth:
  users:
    - { name: "Ann O'Neil: #1", database: shop, roles: [readWrite, { role: read, db: reports }] }
    - { name: ops, roles: [clusterMonitor], existingSecret: ops-password, passwordKey: ops }
tls: { enabled: true, issuerRef: { name: our-ca, kind: ClusterIssuer } }
arbiter:
  { enabled: true, defaultWriteConcern: 1, oneCopyWrites: true, storageSize: 3Gi, resources: { requests: { cpu: 5m } } }
hidden: { replicas: 2, delaySeconds: 3600 }
primaryService: { enabled: false }
external:
  enabled: true
  address: "{pod}.db.example.com:443"
  annotations: { external-dns.alpha.kubernetes.io/hostname: "{pod}.db.example.com" }
  sourceRanges: [192.0.2.0/24]
networkPolicy:
  enabled: true
  clients: [{ podSelector: { matchLabels: { app: shop } } }]
  monitoring: [{ namespaceSelector: { matchLabels: { team: sre } } }]
metrics:
  enabled: false
  podMonitor: true
  prometheusRule: true
  dashboard: true
  labels: { release: prometheus }
  exporter:
    {
      enabled: true,
      image: example.com/exporter:1,
      extraArgs: [--collector.dbstats],
      resources: { limits: { cpu: 1 } },
    }
hookDeadlineSeconds: 120
waitForSet: false
commonLabels: { tier: 1 }
commonAnnotations: { owner: "a: b # c" }
podLabels: { backup: true }
podAnnotations: { note: 'say "hi"' }
imagePullSecrets: [first, { name: second }]
priorityClassName: system-cluster-critical
nodeSelector: { disk: ssd }
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - { topologyKey: kubernetes.io/hostname, labelSelector: { matchLabels: { backup: "true" } } }
tolerations: [{ key: database, operator: Exists }]
topologySpreadConstraints: [{ maxSkew: 2, topologyKey: rack, whenUnsatisfiable: DoNotSchedule }]
extraInitContainers:
  - {
      name: first,
      image: busybox,
      securityContext: &safe { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } },
    }
extraContainers: [{ name: logs, image: logs, securityContext: *safe }]
extraVolumes: [{ name: scratch, emptyDir: {} }]
openshift: true
podSecurityContext: { supplementalGroups: [7] }
containerSecurityContext: { runAsNonRoot: true }
