{{- $values := .Values }}
{{- $account := $values.backup.serviceAccountName | default "default" }}
{{- with and $values.backup.enabled $values.backup }}
{{- $labels := dict "app.kubernetes.io/name" "mongo-backup" "app.kubernetes.io/instance" (include "mongo.instance" $) }}
{{- $args := list "run" (print "--schedule=" .schedule) (print "--check-schedule=" .checkSchedule) (print "--keep-days=" .keepDays) }}
{{- $login := dict "secret" (include "mongo.userSecret" (list $ (dict "name" "sidecar-backup"))) "keys" (dict "MONGODB_USERNAME_FILE" "username" "MONGODB_PASSWORD_FILE" "password") }}
{{- $parts := include "mongo.backupPod" (dict "root" $ "place" . "args" $args "options" "" "login" $login "scratch" .scratch) | fromYaml }}
{{- $annotations := $values.metrics.enabled | ternary (dict "prometheus.io/scrape" true "prometheus.io/port" 9928) dict }}
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (printf "%s-backup" (include "mongo.name" $)) "labels" $labels) }}
spec:
  replicas: {{ min 1 $values.replicas }}
  # Most claims can be mounted on only one node.
  strategy: { type: Recreate }
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ include "mongo.texts" (list $labels $values.commonLabels) }}
      annotations: {{ include "mongo.texts" (list $annotations $values.podAnnotations $values.commonAnnotations) }}
    spec:
      serviceAccountName: {{ quote $account }}
      {{- include "mongo.podBasics" $ | nindent 6 }}
      {{- toYaml $parts.pod | nindent 6 }}
      containers:
        - {{ merge (dict "name" "backup" "ports" (list (dict "name" "sidecar" "containerPort" 9928))) $parts.container | toJson }}
{{- end }}

{{- with and $values.replicas $values.restore.time $values.restore }}
{{- $args := list "restore" (print "--time=" .time) (and .base (print "--base=" .base)) (.startOver | ternary "--start-over" "") ($.Release.IsUpgrade | ternary "--if-empty" "") | compact }}
{{- /* Replaying an oplog needs every privilege. The key gives that without leaving such a user behind. */}}
{{- $login := dict "secret" (include "mongo.authSecret" $) "keys" (dict "MONGO_SIDECAR_KEYFILE" $values.auth.secretKeys.keyfile) }}
{{- $parts := include "mongo.backupPod" (dict "root" $ "place" . "args" $args "options" "&serverSelectionTimeoutMS=600000" "login" $login) | fromYaml }}
{{- $hook := dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-weight" "1" }}
---
{{ include "mongo.hookJob" (merge (dict "root" $ "suffix" "restore" "label" "mongo-restore" "account" $account "annotations" $hook "spec" (dict "backoffLimit" 0 "ttlSecondsAfterFinished" 86400)) $parts) }}
{{- end }}
