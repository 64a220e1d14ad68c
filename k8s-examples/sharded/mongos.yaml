# Applications connect to mongodb://mongos.
apiVersion: v1
kind: Service
metadata: { name: mongos }
spec:
  # A cursor must stay with its router.
  sessionAffinity: ClientIP
  selector: { app: mongos }
  ports:
    - { name: mongodb, port: 27017 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: mongos }
spec:
  replicas: 2
  selector:
    matchLabels: { app: mongos }
  template:
    metadata:
      labels: { app: mongos }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 999, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: mongos
          image: docker.io/library/mongo:8.0
          # A headless Service's own name leads to a member, which gives the others.
          args: [mongos, --configdb=config/config-mongo:27019, --bind_ip_all, --nounixsocket]
          env:
            # With the image's own value, MongoDB 8 does not start on Linux 6.19 or later. See "Server versions" in docs/deploying.md.
            - { name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1 }
          readinessProbe: { tcpSocket: { port: 27017 }, periodSeconds: 2 }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
---
apiVersion: batch/v1
kind: Job
metadata: { name: add-shards }
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 999, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: add-shards
          image: docker.io/library/mongo:8.0
          env:
            - { name: HOME, value: /tmp }
          command:
            - sh
            - -c
            - |
              for shard in shard-a shard-b; do
                until mongosh --quiet mongodb://mongos --eval "
                  const { setName, primary } = connect('mongodb://$shard-mongo-primary:27018').hello();
                  sh.addShard(setName + '/' + primary)"
                do sleep 5; done
              done
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
