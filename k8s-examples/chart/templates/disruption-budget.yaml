apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "mongo.metadata" (dict "root" .) }}
spec:
  maxUnavailable: 1
  selector: {{ include "mongo.servingSelector" . }}
