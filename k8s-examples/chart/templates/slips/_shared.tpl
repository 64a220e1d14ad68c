{{- /* Each file in this folder finds one kind of slip in the values, and prints a line for each. validation.yaml refuses them all at once. */}}

{{- /* Takes the values and a path such as "auth.users". Gives the JSON of { value }, or of {} if nothing is at that path. */}}
{{- define "mongo.valueAt" -}}
{{- $found := dict "value" (first . | toJson | fromJson) }}
{{- range $key := splitList "." (last .) }}
{{- $parent := kindIs "map" $found.value | ternary $found.value dict }}
{{- $found = hasKey $parent $key | ternary (dict "value" (get $parent $key)) dict }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{- /* Takes a path and a map. Gives the JSON of a map from the path of each value in it that is not a map, to that value. */}}
{{- define "mongo.leaves" -}}
{{- $leaves := dict }}
{{- range $key, $value := last . }}
{{- $path := printf "%s.%s" (first $) $key }}
{{- if kindIs "map" $value }}
{{- $leaves = merge $leaves (include "mongo.leaves" (list $path $value) | fromJson) }}
{{- else }}
{{- $_ := set $leaves $path $value }}
{{- end }}
{{- end }}
{{- toJson $leaves }}
{{- end }}
