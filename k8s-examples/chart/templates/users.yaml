{{- /* What the sidecars follow without a restart. */}}
{{- $users := list }}
{{- range include "mongo.users" . | fromJsonArray }}
{{- $own := include "mongo.userSecret" (list $ .) }}
{{- $users = append $users (merge (dict "passwordSecret" (.existingSecret | default $own) "connectionSecret" $own) (omit . "existingSecret")) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (printf "%s-users" (include "mongo.name" $))) }}
data:
  users.yaml: {{ dict "users" $users | toYaml | quote }}
  feature-version: {{ .Values.mongod.featureCompatibilityVersion | default "" | quote }}
