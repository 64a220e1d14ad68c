# The shape of a manifest for cvallance/mongo-k8s-sidecar, with only the sidecar's image changed:
# members named by IP, a Role that can only list pods, 10 s of grace, no probes and no hook.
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
