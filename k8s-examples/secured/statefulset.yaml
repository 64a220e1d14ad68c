apiVersion: apps/v1
kind: StatefulSet
metadata: { name: mongo }
spec:
  template:
    spec:
      initContainers:
        # mongod wants a keyfile that only it can read, and its key and certificate in one file.
        - name: secrets
          image: docker.io/library/mongo:8.0
          command:
            [
              sh,
              -ec,
              "umask 077; cat /auth/keyfile >/private/keyfile; { cat /tls/tls.key; echo; cat /tls/tls.crt; } >/private/tls.pem",
            ]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: auth, mountPath: /auth }
            - { name: tls, mountPath: /tls }
            - { name: private, mountPath: /private }
        - name: sidecar
          env:
            - { name: MONGO_SIDECAR_KEYFILE, value: /auth/keyfile }
            - { name: MONGODB_USERNAME_FILE, value: /auth/username }
            - { name: MONGODB_PASSWORD_FILE, value: /auth/password }
            - { name: MONGO_TLS_CA, value: /tls/ca.crt }
          volumeMounts:
            - { name: auth, mountPath: /auth }
            - { name: tls, mountPath: /tls }
      containers:
        - name: mongod
          args:
            - mongod
            - --replSet=rs0
            - --bind_ip_all
            - --nounixsocket
            - --wiredTigerCacheSizeGB=0.25
            - --setParameter=oplogFetcherSteadyStateMaxFetcherRestarts=0
            - --setParameter=oplogNetworkTimeoutBufferSeconds=1
            - --setParameter=maxSyncSourceLagSecs=1
            - --keyFile=/private/keyfile
            - --tlsMode=requireTLS
            - --tlsCertificateKeyFile=/private/tls.pem
            - --tlsCAFile=/tls/ca.crt
            - --tlsAllowConnectionsWithoutCertificates
          volumeMounts:
            - { name: tls, mountPath: /tls }
            - { name: private, mountPath: /private }
      volumes:
        - { name: auth, secret: { secretName: mongo-auth, defaultMode: 288 } }
        - { name: tls, secret: { secretName: mongo-tls, defaultMode: 288 } }
        - { name: private, emptyDir: { medium: Memory } }
