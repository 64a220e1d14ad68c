{{- /* Keys of Bitnami's chart. values.schema.json lets them through, so that the refusal can give this chart's name for each. */}}
{{- define "mongo.bitnamiSlips" -}}
{{- range $path, $advice := .Files.Get "files/bitnami-keys.yaml" | fromYaml }}
{{- if include "mongo.valueAt" (list (pick $.Values (splitList "." $path | first)) $path) | fromJson }}
{{ $path }} is a value of Bitnami's chart. {{ $advice }}
{{- end }}
{{- end }}
{{- end }}
