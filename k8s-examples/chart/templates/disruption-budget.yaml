apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: {{ include "mongo.name" . }} }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "mongo.selector" . }}
