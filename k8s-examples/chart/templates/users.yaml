{{- /* What the sidecars follow without a restart. */}}
{{- $users := list }}
{{- range include "mongo.users" . | fromJsonArray }}
{{- $users = append $users (merge (dict "passwordSecret" (.existingSecret | default (include "mongo.userSecret" (list $ .)))) (omit . "existingSecret")) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (printf "%s-users" (include "mongo.name" $))) }}
data:
  users.yaml: {{ dict "users" $users | toYaml | quote }}
  feature-version: {{ .Values.mongod.featureCompatibilityVersion | default "" | quote }}
