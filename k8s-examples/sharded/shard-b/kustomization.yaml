apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../basic]
namePrefix: shard-b-
labels:
  - { pairs: { set: shard-b }, includeSelectors: true }
patches:
  - target: { kind: StatefulSet }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/args, value: [mongod, --replSet=shard-b, --shardsvr, --bind_ip_all, --nounixsocket, --wiredTigerCacheSizeGB=0.25, --setParameter=oplogFetcherSteadyStateMaxFetcherRestarts=0, --setParameter=oplogNetworkTimeoutBufferSeconds=1, --setParameter=maxSyncSourceLagSecs=1] }
      - { op: replace, path: /spec/template/spec/containers/0/ports/0/containerPort, value: 27018 }
  - target: { kind: Service }
    patch: |
      - { op: replace, path: /spec/ports/0/port, value: 27018 }
  - target: { kind: Role }
    patch: |
      - { op: replace, path: /rules/4/resourceNames, value: [shard-b-mongo-0, shard-b-mongo-1, shard-b-mongo-2, shard-b-mongo-3, shard-b-mongo-4] }
      - { op: replace, path: /rules/5/resourceNames, value: [data-shard-b-mongo-0, data-shard-b-mongo-1, data-shard-b-mongo-2, data-shard-b-mongo-3, data-shard-b-mongo-4] }
