{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "mongo.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{ include "mongo.selector" . }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 27017 }, { port: 9927 }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/instance: {{ include "mongo.instance" . | quote }} }
            matchExpressions: [{ key: app.kubernetes.io/name, operator: In, values: [mongo, mongo-status, mongo-restore, mongo-init] }]
    {{- with .Values.networkPolicy.clients }}
    - { ports: [{ port: 27017 }], from: {{ toJson . }} }
    {{- end }}
    {{- with .Values.networkPolicy.monitoring }}
    - { ports: [{ port: 9927 }{{ if $.Values.backup.enabled }}, { port: 9928 }{{ end }}{{ if $.Values.metrics.exporter.enabled }}, { port: 9216 }{{ end }}], from: {{ toJson . }} }
    {{- end }}
    {{- if .Values.external.enabled }}
    - { ports: [{ port: 27017 }], from: [{{ range .Values.external.sourceRanges }}{ ipBlock: { cidr: {{ quote . }} } }, {{ end }}] }
    {{- end }}
{{- end }}
