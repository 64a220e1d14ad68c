{{- /* With fewer than three members that hold data, a majority write needs each of them. */}}
{{- $args := list "status" (printf "--selector=%s" (include "mongo.selectorText" .)) (printf "--until-survives=%d" (ge (int .Values.replicas) 3 | ternary 1 0)) }}
{{- $status := dict "root" . "label" "mongo-status" "account" (include "mongo.name" .) "container" (dict "args" $args) }}
{{- /* `helm test --logs` reads only a Pod. */}}
{{ include "mongo.hookPod" (merge (dict "suffix" "test" "annotations" (dict "helm.sh/hook" "test") "spec" (dict "activeDeadlineSeconds" 60)) $status) }}
{{- if and .Values.waitForSet .Values.replicas }}
---
{{- /*
Keeps `helm install` from returning early. Argo CD skips it: it would start the Job only once every pod is Ready, and keep
the sync open until then, with no deadline. It reports the set's health without a hook.
*/}}
{{- $hook := dict "helm.sh/hook" "post-install" "argocd.argoproj.io/hook" "Skip" }}
{{ include "mongo.hookJob" (merge (dict "suffix" "wait" "annotations" $hook "spec" (dict "activeDeadlineSeconds" (include "mongo.hookDeadline" . | int))) $status) }}
{{- end }}
