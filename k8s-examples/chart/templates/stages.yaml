{{- /* Refuses a rollout in which old and new pods could not work together. It renders nothing. */}}
{{- $values := .Values }}
{{- $name := include "mongo.name" . }}
{{- $stages := dict "login" (list "auth.enabled=false" "auth.enabled=true,auth.transition=true" "auth.enabled=true,auth.transition=false") }}
{{- $_ := set $stages "TLS" (list "tls.enabled=false" "tls.enabled=true,tls.mode=allowTLS" "tls.enabled=true,tls.mode=preferTLS" "tls.enabled=true,tls.mode=requireTLS") }}
{{- $modes := dict "allowTLS" 1 "preferTLS" 2 "requireTLS" 3 }}
{{- $wanted := dict "login" ($values.auth.enabled | ternary ($values.auth.transition | ternary 1 2) 0) "TLS" ($values.tls.enabled | empty | ternary 0 (get $modes $values.tls.mode)) }}
{{- /* Login or TLS that is set up by hand is not the chart's to judge. */}}
{{- $byHand := toJson (list $values.mongod.extraArgs $values.mongod.config) }}
{{- $isByHand := dict "login" (regexMatch "keyFile|transitionToAuth" $byHand) "TLS" (regexMatch "(allow|prefer|require)(TLS|SSL)" $byHand) }}
{{- $major := `:([0-9]+)[.][0-9]` }}

{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- /* A set of one has no peers to keep up with. */}}
{{- $pods := and $values.replicas (dig "spec" "replicas" 0 $running) | int }}
{{- range $ordinal := until $pods }}
{{- $pod := lookup "v1" "Pod" $.Release.Namespace (printf "%s-%d" $name $ordinal) }}
{{- $isReady := false }}
{{- range dig "status" "conditions" list $pod }}
{{- $isReady = or $isReady (and (eq .type "Ready") (eq .status "True")) }}
{{- end }}
{{- /* One that is not Ready may be what this upgrade repairs. */}}
{{- range $mongod := $isReady | ternary (dig "spec" "containers" list $pod) list }}
{{- /* A mesh may have put its proxy first. */}}
{{- if eq $mongod.name "mongod" }}
{{- $args := join " " $mongod.args }}
{{- $held := dict "login" (contains "--keyFile" $args | ternary (contains "--transitionToAuth" $args | ternary 1 2) 0) "TLS" (get $modes (regexFind "(allow|prefer|require)TLS" $args) | default 0) }}
{{- range $kind, $steps := gt $pods 1 | ternary $stages dict }}
{{- $distance := sub (get $wanted $kind) (get $held $kind) }}
{{- if and (not (get $isByHand $kind)) (or (gt $distance 1) (lt $distance -1)) }}
{{- $next := index $steps (add (get $held $kind) (gt $distance 0 | ternary 1 -1)) }}
{{- fail (printf "That skips a stage of %s, so %s and the restarted pods could not talk to each other. Set %s first, and let that rollout finish." $kind $pod.metadata.name $next) }}
{{- end }}
{{- end }}
{{- $old := regexFind $major (base $mongod.image) | trimPrefix ":" | splitList "." | first | int }}
{{- $new := regexFind $major (base $values.mongod.image) | trimPrefix ":" | splitList "." | first | int }}
{{- $isMinor := regexMatch `:[0-9]+[.][1-9]` (base $values.mongod.image) }}
{{- if and $old (gt $new ($isMinor | ternary $old (add1 $old))) }}
{{- fail (printf "%s runs MongoDB %d, and %s cannot open its data. Set mongod.image to %d.0 and mongod.featureCompatibilityVersion to \"%[4]d.0\" first." $pod.metadata.name $old $values.mongod.image (add1 $old)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
