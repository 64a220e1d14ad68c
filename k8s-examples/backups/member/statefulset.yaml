apiVersion: apps/v1
kind: StatefulSet
metadata: { name: mongo }
spec:
  replicas: 1
  selector:
    matchLabels: { use: backup }
  template:
    metadata:
      labels: { use: backup }
      annotations: { mongo-k8s-sidecar/hidden: "true", mongo-k8s-sidecar/votes: "0" }
    spec:
      affinity: null
      topologySpreadConstraints: null
      initContainers:
        - name: sidecar
        # The backups need mongod and MongoDB's tools, so our program is copied into a volume, and runs in mongod's image.
        - name: program
          image: docker.io/library/mongo-k8s-sidecar:dev
          args: [backup, install, /program]
          volumeMounts: [{ name: program, mountPath: /program }]
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
      containers:
        - name: mongod
        - name: backup
          image: docker.io/library/mongo:8.0
          command: [/program/mongo-k8s-sidecar, backup, run]
          env:
            - { name: MONGODB_URI, value: "mongodb://mongo-0.mongo,mongo-1.mongo,mongo-2.mongo/?replicaSet=rs0" }
            - { name: MONGO_BACKUP_MEMBER, value: "localhost:27017" }
            - { name: MONGO_BACKUP_DBPATH, value: /data/db }
            - { name: MONGO_BACKUP_STORE, value: /backups }
            - { name: MONGO_BACKUP_CACHE_GB, value: "0.25" }
            - { name: TMPDIR, value: /scratch }
            - { name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1 }
          ports: [{ name: backup, containerPort: 9928 }]
          resources:
            requests: { cpu: 100m, memory: 1Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: program, mountPath: /program }
            - { name: data, mountPath: /data/db, readOnly: true }
            - { name: backups, mountPath: /backups }
            - { name: scratch, mountPath: /scratch }
      volumes:
        - { name: program, emptyDir: {} }
        - { name: backups, persistentVolumeClaim: { claimName: backups } }
        # A check restores the whole database here.
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 2Gi } } }
