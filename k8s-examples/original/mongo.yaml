# The shape of the StatefulSet example of cvallance/mongo-k8s-sidecar: members named by IP, 10 s of grace, no probes and no hook.
# Beside the sidecar's image, these differ from that example:
# - mongo:8.0 for mongo:3.4, which is too old; so no --smallfiles or --noprealloc, args in place of a command, and GLIBC_TUNABLES.
# - A ServiceAccount with a Role that can only list pods. That example's pods use the default account.
# - The cluster's default StorageClass, and a shorter name for the claim.
# It works, but a rollout of slow pods may pause writes. Start new sets from ../basic.
apiVersion: v1
kind: ServiceAccount
metadata: { name: mongo }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: mongo }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: mongo }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: mongo }
subjects:
  - { kind: ServiceAccount, name: mongo }
---
apiVersion: v1
kind: Service
metadata: { name: mongo }
spec:
  clusterIP: None
  selector: { role: mongo }
  ports:
    - { port: 27017 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: mongo }
spec:
  serviceName: mongo
  replicas: 3
  selector:
    matchLabels: { role: mongo, environment: test }
  template:
    metadata:
      labels: { role: mongo, environment: test }
    spec:
      serviceAccountName: mongo
      terminationGracePeriodSeconds: 10
      containers:
        - name: mongo
          image: docker.io/library/mongo:8.0
          args: [mongod, --replSet, rs0, --bind_ip_all]
          env:
            # With the image's own value, MongoDB 8 does not start on Linux 6.19 or later. See "Server versions" in docs/deploying.md.
            - { name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1 }
          ports:
            - { containerPort: 27017 }
          volumeMounts:
            - { name: data, mountPath: /data/db }
        - name: mongo-sidecar
          image: docker.io/library/mongo-k8s-sidecar:dev
          env:
            - { name: MONGO_SIDECAR_POD_LABELS, value: "role=mongo,environment=test" }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
