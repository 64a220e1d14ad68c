{{- /* Quantities, schedules, addresses and names that are well formed as YAML, but cannot be what was meant. */}}
{{- define "mongo.meaningSlips" -}}
{{- $values := .Values }}
{{- /* Under backup and restore, the end of a key's name says what the key holds. */}}
{{- range $path, $value := merge (include "mongo.leaves" (list "backup" $values.backup) | fromJson) (include "mongo.leaves" (list "restore" $values.restore) | fromJson) }}
{{- $text := $value | default "" | toString | trim }}
{{- if not $text }}
{{- else if regexMatch "[sS]chedule$" $path }}
{{- include "mongo.scheduleSlips" (list $path $text) }}
{{- else if and (hasSuffix ".endpoint" $path) (not (regexMatch `^(?i)https?://[^\s/]+\S*$` $text)) }}
{{ $path }} is not an http or https URL. Did you mean https://{{ regexReplaceAll `^.*(//|@)` $text "" }}?
{{- else if and (hasSuffix ".s3.url" $path) (not (regexMatch `^(?i)s3://[\w.-]+(/.*)?$` $text)) }}
{{ $path }} is not s3://BUCKET/PATH. A server's address goes in {{ trimSuffix "url" $path }}endpoint.
{{- else if and (eq $path "restore.time") (regexMatch `^(?i)[^:]*(:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?)?$` $text) (not (regexMatch `^(?i)(latest|\d{9,10} ?: ?\d+)$` $text)) }}
restore.time needs a time of day and a zone, as in "2026-03-01 14:05 UTC". Or say latest.
{{- end }}
{{- end }}

{{- range $path, $size := dict "storage.size" $values.storage.size "arbiter.storageSize" $values.arbiter.storageSize }}
{{- if lt (include "mongo.number" $size | float64) 250e6 }}
{{ $path }} is {{ $size }}, which does not hold mongod's journal. Did you mean {{ regexFind "^[0-9.]+" $size }}Gi?
{{- end }}
{{- end }}

{{- range $values.external.sourceRanges }}
{{- if not (regexMatch `^(((25[0-5]|2[0-4]\d|1?\d?\d)[.]){3}(25[0-5]|2[0-4]\d|1?\d?\d)/(3[0-2]|[12]?\d)|[0-9a-fA-F:]*:[0-9a-fA-F:.]*/\d{1,3})$` .) }}
external.sourceRanges has "{{ . }}", which is not a range. Write it as {{ regexMatch `^[0-9]+([.][0-9]+){3}$` . | ternary (print . "/32") "192.0.2.0/24" }}.
{{- end }}
{{- end }}

{{- if contains "://" (($values.global).imageRegistry | default "") }}
global.imageRegistry takes no scheme. Did you mean {{ splitList "://" $values.global.imageRegistry | last }}?
{{- end }}

{{- range $values.mongod.extraArgs }}
{{- if regexMatch `^--[\w.-]+\s+\S` . }}
mongod.extraArgs has {{ regexFind `^\S+` . }} and its value in one item, with a space. Write {{ regexFind `^\S+` . }}=VALUE.
{{- end }}
{{- end }}

{{- $adminRoles := splitList " " "root backup restore clusterAdmin clusterManager clusterMonitor hostManager readAnyDatabase readWriteAnyDatabase userAdminAnyDatabase dbAdminAnyDatabase" }}
{{- range $user := $values.auth.users }}
{{- range .roles }}
{{- $parts := append (kindIs "string" . | ternary (toString . | nospace | splitList "@") list) ($user.database | default "admin") }}
{{- if kindIs "map" . }}
{{- $parts = list .role .db }}
{{- end }}
{{- range $role := concat $adminRoles (list "read" "readWrite" "dbAdmin" "dbOwner" "userAdmin") }}
{{- $meant := printf "%s@%s" $role (has $role $adminRoles | ternary "admin" (index $parts 1)) }}
{{- if and (eq (lower $role) (lower (first $parts))) (ne $meant (slice $parts 0 2 | join "@")) }}
auth.users gives {{ $user.name }} the role {{ slice $parts 0 2 | join "@" }}, which MongoDB does not have. Did you mean {{ $meant }}?
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes the path of a container's requests or limits, and their map. */}}
{{- define "mongo.quantitySlips" -}}
{{- range $resource, $quantity := last . }}
{{- $path := printf "%s.%s" (first $) $resource }}
{{- $text := kindIs "string" $quantity | ternary $quantity (toJson $quantity) }}
{{- $digits := regexFind "^[0-9.]+" $text | default "1" }}
{{- $unit := trimPrefix $digits $text | trim | lower }}
{{- $isValid := regexMatch `^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+|[mkMGT]|[KMGT]i)?$` $text }}
{{- $amount := include "mongo.number" ($isValid | ternary $text "0") | float64 }}
{{- if or (eq $text "null") (regexMatch "/|^hugepages-" $resource) }}
{{- else if eq $resource "cpu" }}
{{- if or (not $isValid) (ge $amount 200.0) }}
{{ $path }} is {{ $text }}, which is not an amount of CPU that a node has. Did you mean {{ $digits }}{{ if ge (float64 $digits) 10.0 }}m{{ end }}?
{{- end }}
{{- else if has $resource (list "memory" "ephemeral-storage") }}
{{- if or (not $isValid) (and $amount (lt $amount 4e6)) }}
{{ $path }} is {{ $text }}, which is not an amount of memory or disk that a container can use. Did you mean {{ $digits }}{{ or (hasPrefix "g" $unit) (lt (float64 $digits) 64.0) | ternary "Gi" "Mi" }}?
{{- end }}
{{- else }}
{{ $path }} is not a resource. {{ include "mongo.suggestion" (list $resource (list "cpu" "ephemeral-storage" "memory")) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes a path and a cron schedule. A schedule of six fields begins with the second. */}}
{{- define "mongo.scheduleSlips" -}}
{{- $text := lower (last .) }}
{{- $subject := printf "%s is %q" (first .) (last .) }}
{{- $nicknames := list "@hourly" "@daily" "@weekly" "@monthly" "@yearly" "@annually" }}
{{- $fields := regexSplit `\s+` $text -1 | reverse }}
{{- $rules := list (list "day of the week" 0 7 "sun|mon|tue|wed|thu|fri|sat|l") (list "month" 1 12 "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec") (list "day of the month" 1 31 "l|w") (list "hour" 0 23 "^$") (list "minute" 0 59 "^$") (list "second" 0 59 "^$") }}
{{- if hasPrefix "@" $text }}
{{- if not (has $text $nicknames) }}
{{ $subject }}. {{ include "mongo.suggestion" (list $text $nicknames) }}
{{- end }}
{{- else if regexMatch `(^|\s)3[01]\s+0?2\s+[*?]$|(^|\s)31\s+(0?[469]|11)\s+[*?]$` $text }}
{{ $subject }}, and that month has no such day.
{{- else }}
{{- range $index, $field := $fields }}
{{- $rule := index $rules (min $index 5) }}
{{- /* The number after / is a step, and the one after # a week of the month. */}}
{{- $numbers := regexReplaceAll (last $rule) (regexReplaceAll `[/#][1-9][0-9]*` $field "") "" }}
{{- $isValid := regexMatch `^[0-9*?,-]*$` $numbers }}
{{- range regexFindAll "[0-9]+" $numbers -1 }}
{{- $isValid = and $isValid (ge (atoi .) (index $rule 1)) (le (atoi .) (index $rule 2)) }}
{{- end }}
{{- if not $isValid }}
{{ $subject }}, and its {{ first $rule }} is not from {{ index $rule 1 }} to {{ index $rule 2 }}. The minute comes first, and then the hour: "25 0 * * *" is 00:25 UTC.
{{- end }}
{{- end }}
{{- end }}
{{- end }}
