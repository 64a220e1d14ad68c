# Config servers and two shards, each the basic example under another name, and two routers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [config, shard-a, shard-b, mongos.yaml]
