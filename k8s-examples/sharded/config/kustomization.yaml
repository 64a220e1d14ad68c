apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../basic]
namePrefix: config-
labels:
  - { pairs: { set: config }, includeSelectors: true }
patches:
  - target: { kind: StatefulSet }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/args, value: [mongod, --replSet=config, --configsvr, --dbpath=/data/db, --bind_ip_all, --nounixsocket, --wiredTigerCacheSizeGB=0.25, --setParameter=oplogFetcherSteadyStateMaxFetcherRestarts=0, --setParameter=oplogNetworkTimeoutBufferSeconds=1, --setParameter=maxSyncSourceLagSecs=1] }
      - { op: replace, path: /spec/template/spec/containers/0/ports/0/containerPort, value: 27019 }
  - target: { kind: Service }
    patch: |
      - { op: replace, path: /spec/ports/0/port, value: 27019 }
  - target: { kind: Role }
    patch: |
      - { op: replace, path: /rules/4/resourceNames, value: [config-mongo-0, config-mongo-1, config-mongo-2, config-mongo-3, config-mongo-4] }
      - { op: replace, path: /rules/5/resourceNames, value: [data-config-mongo-0, data-config-mongo-1, data-config-mongo-2, data-config-mongo-3, data-config-mongo-4] }
