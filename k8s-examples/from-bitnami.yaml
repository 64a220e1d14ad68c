# Values with which the chart takes over a stopped release of Bitnami's, called mongodb. See docs/migrating.md.
fullnameOverride: mongodb
serviceName: mongodb-headless
# As in the old release.
replicaSetName: rs0
replicas: 3
storage: { claimName: datadir, subPath: data/db, size: 8Gi }
mongod: { image: docker.io/library/mongo:8.0 }
auth:
  existingSecret: mongodb
  username: root
  secretKeys: { password: mongodb-root-password, keyfile: mongodb-replica-set-key }
# The owner of the files.
podSecurityContext: { runAsUser: 1001, runAsGroup: 1001, fsGroup: 1001 }
