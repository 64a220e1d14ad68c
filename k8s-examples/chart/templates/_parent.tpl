{{- /* The templates that a parent chart may call. They are public: see "As a dependency" in docs/chart.md. */}}

{{- /* The name of a user's Secret: include "mongo.userSecretName" (list .Subcharts.mongo "app") */}}
{{- define "mongo.userSecretName" -}}
{{- $root := required "mongo.userSecretName takes a list of .Subcharts.ALIAS and a user's name. That dependency is missing, or is not enabled." (first .) }}
{{- $names := list }}
{{- range $root.Values.auth.users }}
{{- $names = append $names .name }}
{{- end }}
{{- if not (has (last .) $names) }}
{{- fail (printf "%s.auth.users has no user %q. It has: %s." $root.Chart.Name (last .) (join ", " $names | default "none")) }}
{{- end }}
{{- include "mongo.userSecret" (list $root (dict "name" (last .))) }}
{{- end }}

{{- /* The members that clients connect to, as HOST:PORT,HOST:PORT: include "mongo.hosts" .Subcharts.mongo */}}
{{- define "mongo.hosts" -}}
{{- $root := required "mongo.hosts takes .Subcharts.ALIAS. That dependency is missing, or is not enabled." . }}
{{- include "mongo.address" (dict "root" $root) | splitList "/" | first | replace "," ":27017," }}:27017
{{- end }}
