{{- with .Values.mongod.config }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (printf "%s-config" (include "mongo.name" $))) }}
data:
  # JSON is YAML too, and keeps large numbers whole.
  mongod.conf: {{ toPrettyJson . | quote }}
{{- end }}
