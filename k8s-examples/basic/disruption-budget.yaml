apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: mongo }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: mongo }
