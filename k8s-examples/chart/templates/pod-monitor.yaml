{{- if .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: { name: {{ include "mongo.name" . }} }
spec:
  selector:
    matchLabels: {{ include "mongo.selector" . }}
  podMetricsEndpoints:
    - { port: sidecar }
{{- end }}
