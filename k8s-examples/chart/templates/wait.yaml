{{- /* One Job serves as `helm test`, and another keeps `helm install` from returning early. */}}
{{- $hooks := dict "test" "test" }}
{{- if and .Values.waitForSet .Values.replicas }}
{{- $_ := set $hooks "wait" "post-install" }}
{{- end }}
{{- /* With fewer than three members that hold data, a majority write needs each of them. */}}
{{- $args := list "status" (printf "--selector=%s" (include "mongo.selectorText" .)) (printf "--until-survives=%d" (ge (int .Values.replicas) 3 | ternary 1 0)) }}
{{- range $suffix, $hook := $hooks }}
{{- $spec := dict "backoffLimit" 0 "activeDeadlineSeconds" (eq $hook "test" | ternary 60 86400) }}
---
{{ include "mongo.job" (dict "root" $ "suffix" $suffix "label" "mongo-status" "account" (include "mongo.name" $) "annotations" (dict "helm.sh/hook" $hook) "container" (dict "args" $args) "spec" $spec) }}
{{- end }}
