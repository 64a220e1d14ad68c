{{- /* Fields and words that Kubernetes does not have, in the values that files/kubernetes-fields.yaml lists. */}}
{{- define "mongo.structureSlips" -}}
{{- $table := .Files.Get "files/kubernetes-fields.yaml" | fromYaml }}
{{- $bitnami := .Files.Get "files/bitnami-keys.yaml" | fromYaml }}
{{- range $path, $type := $table.values }}
{{- $value := (include "mongo.valueAt" (list $.Values $path) | fromJson).value }}
{{- include "mongo.fieldSlips" (dict "types" $table.types "bitnami" $bitnami "path" $path "type" $type "value" $value) }}
{{- end }}
{{- end }}

{{- /* Takes a dict of types, bitnami (the paths that are reported as Bitnami's), path, type and value. */}}
{{- define "mongo.fieldSlips" -}}
{{- $tables := pick . "types" "bitnami" }}
{{- if kindIs "slice" .value }}
{{- range $index, $item := .value }}
{{- include "mongo.fieldSlips" (merge (dict "path" (printf "%s[%d]" $.path $index) "type" $.type "value" $item) $tables) }}
{{- end }}
{{- else if kindIs "map" .value }}
{{- $fields := dict }}
{{- range splitList " " (get .types .type) }}
{{- $_ := set $fields (regexFind "^[A-Za-z]+" .) (regexFind "[:=].*" .) }}
{{- end }}
{{- range $field, $value := .value }}
{{- $path := printf "%s.%s" $.path $field }}
{{- $rule := get $fields $field }}
{{- if hasKey $.bitnami $path }}
{{- else if not (hasKey $fields $field) }}
{{ $path }} is not a field that Kubernetes has there. {{ include "mongo.suggestion" (list $field (keys $fields | sortAlpha)) }}
{{- else if hasPrefix ":" $rule }}
{{- include "mongo.fieldSlips" (merge (dict "path" $path "type" (trimPrefix ":" $rule) "value" $value) $tables) }}
{{- else if and $rule $value (not (has $value (trimPrefix "=" $rule | splitList "|"))) }}
{{ $path }} cannot be {{ $value }}. {{ include "mongo.suggestion" (list (toString $value) (trimPrefix "=" $rule | splitList "|")) }}
{{- else if and (eq $.type "ResourceRequirements") (kindIs "map" $value) }}
{{- include "mongo.quantitySlips" (list $path $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes a wrong word and the right ones. Names the one that differs only in letter case or a plural, or else all of them. */}}
{{- define "mongo.suggestion" -}}
{{- $advice := printf "Use one of: %s." (join ", " (last .)) }}
{{- range last . }}
{{- if eq (lower . | trimSuffix "s") (first $ | lower | trim | trimSuffix "s") }}
{{- $advice = printf "Did you mean %s?" . }}
{{- end }}
{{- end }}
{{- $advice }}
{{- end }}
