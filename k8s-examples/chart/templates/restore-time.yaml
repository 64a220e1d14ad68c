{{- /*
A restore to a time. One Job offers the backups to the first pod's init container, and a second makes Helm wait for the result.
The first is no hook, because `helm install --wait` starts its hooks only once the pods are Ready.
*/}}
{{- $values := .Values }}
{{- with and $values.replicas $values.restore.time $values.restore }}
{{- $running := lookup "apps/v1" "StatefulSet" $.Release.Namespace (include "mongo.name" $) }}
{{- if and $running (not (contains `"name":"restore"` (toJson $running.spec.template.spec.initContainers))) }}
{{- fail "restore.time fills a new release, and this release has its replica set already. Remove the restore values. Then restore into a new release, or bring back collections with `kubectl mongo-sidecar backup restore --only`." }}
{{- end }}
{{- /* Any change of values is a new attempt, so that an upgrade can mend a restore that has failed. */}}
{{- $request := list (print "--time=" .time | replace "$" "$$") (print "--attempt=" (toJson $values | sha256sum | trunc 8)) }}
{{- $set := include "mongo.setAccess" $ | fromJson }}
{{- $store := include "mongo.storeAccess" . | fromJson }}
{{- /* The exit code 2 is a refusal, which another try would only repeat. */}}
{{- $policy := dict "rules" (list (dict "action" "FailJob" "onExitCodes" (dict "operator" "In" "values" (list 2)))) }}
{{- $spec := dict "ttlSecondsAfterFinished" 86400 "podFailurePolicy" $policy }}

{{- $args := concat (list "backup" "offer" "9928") $request (list (and .base (print "--base=" .base)) (.users | ternary "" "--without-users") | compact) }}
{{- $container := dict "args" $args "ports" (list (dict "name" "offer" "containerPort" 9928)) "resources" (include "mongo.resources" $values.backup.resources | fromJson) }}
{{- $offer := dict "root" $ "suffix" "restore" "label" "mongo-restore" "spec" $spec "account" ($values.backup.serviceAccountName | default "default") "annotations" dict }}
{{- $_ := set $offer "container" (merge $container (include "mongo.withAccess" (list $set $store) | fromJson)) }}
{{- $_ = set $offer "pod" (dict "automountServiceAccountToken" false "volumes" (concat $set.volumes $store.volumes)) }}
{{ include "mongo.hookJob" $offer }}
---
apiVersion: v1
kind: Service
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (include "mongo.restoreService" $)) }}
spec:
  selector: { app.kubernetes.io/name: mongo-restore, app.kubernetes.io/instance: {{ include "mongo.instance" $ | quote }} }
  ports:
    - { name: offer, port: 9928, targetPort: offer }
---
{{- $await := dict "root" $ "suffix" "restored" "label" "mongo-restore" "account" "default" "annotations" (dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-weight" "-1") }}
{{- $_ = set $await "container" (merge (dict "args" (concat (list "backup" "await" (include "mongo.restoreUrl" $)) $request)) (include "mongo.withAccess" (list $set) | fromJson)) }}
{{- $_ = set $await "pod" (dict "automountServiceAccountToken" false "volumes" $set.volumes) }}
{{- $_ = set $await "spec" (merge (dict "activeDeadlineSeconds" (include "mongo.hookDeadline" $ | int)) $spec) }}
{{ include "mongo.hookJob" $await }}
{{- if $values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (include "mongo.restoreService" $)) }}
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: mongo-restore, app.kubernetes.io/instance: {{ include "mongo.instance" $ | quote }} }
  policyTypes: [Ingress]
  ingress:
    - from: [{ podSelector: { matchLabels: { app.kubernetes.io/instance: {{ include "mongo.instance" $ | quote }} } } }]
{{- end }}
{{- end }}
