{{- with .Values.auth.users }}
{{- $users := list }}
{{- range . }}
{{- $users = append $users (merge (dict "passwordFile" (include "mongo.userSecret" (list $ .))) (omit . "existingSecret")) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (printf "%s-users" (include "mongo.name" $))) }}
data:
  users.yaml: {{ dict "users" $users | toYaml | quote }}
{{- end }}
