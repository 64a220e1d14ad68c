apiVersion: apps/v1
kind: StatefulSet
metadata: { name: mongo }
spec:
  serviceName: mongo
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: mongo }
  template:
    metadata:
      labels: { app: mongo }
    spec:
      serviceAccountName: mongo
      # Time for the hook, and then for the 15 s in which mongod drains its clients.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      # A spread constraint on zones would make the scheduler ignore every node that has no zone.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: { topologyKey: kubernetes.io/hostname, labelSelector: { matchLabels: { app: mongo } } }
            - weight: 100
              podAffinityTerm:
                { topologyKey: topology.kubernetes.io/zone, labelSelector: { matchLabels: { app: mongo } } }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: mongo } }
      initContainers:
        # A native sidecar: it starts before mongod and stops after it.
        - name: sidecar
          image: docker.io/library/mongo-k8s-sidecar:dev
          restartPolicy: Always
          env:
            # With the two parameters of mongod below, a silent node pauses writes for under 5 s.
            - { name: MONGO_SIDECAR_SHORT_TIMERS, value: "true" }
            # With the mount and the startup probe below, a mongod whose volume has been emptied waits until it has lost its vote.
            - { name: MONGO_SIDECAR_DATA_DIR, value: /data/db }
          volumeMounts:
            - { name: data, mountPath: /data/db, readOnly: true }
          ports:
            - { name: sidecar, containerPort: 9927 }
          startupProbe:
            httpGet: { path: /startupz, port: 9927 }
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: 9927 }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 9927 }
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            requests: { cpu: 20m, memory: 96Mi }
            # Leaves room for a `status` or `recover` command beside the sidecar.
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: mongod
          image: docker.io/library/mongo:8.0
          # As args, so that the image's entrypoint runs. Without a cache size or a limit, mongod would take half of the node.
          args:
            - mongod
            - --replSet=rs0
            - --bind_ip_all
            - --nounixsocket
            - --wiredTigerCacheSizeGB=0.25
            - --setParameter=oplogFetcherSteadyStateMaxFetcherRestarts=0
            - --setParameter=oplogNetworkTimeoutBufferSeconds=1
            - --setParameter=maxSyncSourceLagSecs=1
          env:
            # With the image's own value, MongoDB 8 does not start on Linux 6.19 or later. See "Server versions" in docs/deploying.md.
            - { name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1 }
          ports:
            - { name: mongodb, containerPort: 27017 }
          lifecycle:
            preStop:
              httpGet: { path: /prestop, port: 9927 }
          resources:
            # Raise the memory and the cache together: see "Sizing" in docs/chart.md.
            requests: { cpu: 100m, memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data/db }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
