apiVersion: v1
kind: Service
metadata: { name: {{ include "mongo.name" . }} }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "mongo.selector" . }}
  ports:
    - { name: mongodb, port: 27017 }
{{- if .Values.primaryService.enabled }}
---
apiVersion: v1
kind: Service
metadata: { name: {{ include "mongo.name" . }}-primary }
spec:
  selector: {{ merge (dict "mongo-k8s-sidecar/role" "primary") (include "mongo.selector" . | fromYaml) | toJson }}
  ports:
    - { name: mongodb, port: 27017 }
{{- end }}
