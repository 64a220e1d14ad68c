{{- /*
Values that have no effect, since their feature is off. The features are the keys of featureDefaults in values.yaml, and any value under
one of them that differs from its default counts. Gives the JSON of a list of { values, switch, isTurnedOff }.
*/}}
{{- define "mongo.unusedValues" -}}
{{- $switches := dict "hidden" "replicas" "restore" "time" }}
{{- /* These values work without their feature's switch. */}}
{{- $independent := print `^restore[.](snapshots|claims)$` (and .Values.restore.time `|^backup[.](serviceAccountName|image|resources)`) }}
{{- $unused := list }}
{{- range $feature, $defaults := .Values.featureDefaults }}
{{- $switch := printf "%s.%s" $feature (get $switches $feature | default "enabled") }}
{{- $given := include "mongo.leaves" (list $feature (include "mongo.valueAt" (list $.Values $feature) | fromJson).value) | fromJson }}
{{- $defaults = include "mongo.leaves" (list $feature $defaults) | fromJson }}
{{- $paths := list }}
{{- range $path, $value := omit $given $switch }}
{{- if and (or $value (get $defaults $path)) (ne (toJson $value) (toJson (get $defaults $path))) (not (regexMatch $independent $path)) }}
{{- $paths = append $paths $path }}
{{- end }}
{{- end }}
{{- $position := get $given $switch }}
{{- if and $paths (not $position) }}
{{- $unused = append $unused (dict "values" (join ", " $paths) "switch" $switch "isTurnedOff" (has (toJson $position) (list "false" "0"))) }}
{{- end }}
{{- end }}
{{- toJson $unused }}
{{- end }}

{{- /* A switch that is given as false or 0 was not forgotten, so the notes mention its feature's values and the chart accepts them. */}}
{{- define "mongo.switchSlips" -}}
{{- range include "mongo.unusedValues" . | fromJsonArray }}
{{- if not .isTurnedOff }}
{{ .values }} would have no effect. {{ hasSuffix ".enabled" .switch | ternary (printf "Set %s=true, or false to keep the feature off." .switch) (printf "Give %s as well." .switch) }}
{{- end }}
{{- end }}
{{- with .Values.metrics }}
{{- if and .labels (not (or .podMonitor .prometheusRule .dashboard)) }}
metrics.labels would have no effect. Set metrics.podMonitor, metrics.prometheusRule or metrics.dashboard to true.
{{- end }}
{{- end }}
{{- range $index, $user := .Values.auth.users }}
{{- if and .passwordKey (not .existingSecret) }}
auth.users[{{ $index }}].passwordKey would have no effect. Give that user's existingSecret as well.
{{- end }}
{{- end }}
{{- end }}
