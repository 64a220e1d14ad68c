{{- $values := .Values }}
{{- if and $values.initScripts $values.replicas }}
{{- $name := printf "%s-init" (include "mongo.name" .) }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "mongo.metadata" (dict "root" . "name" $name) }}
data: {{ toJson $values.initScripts }}
---
{{- $env := dict "MONGODB_URI" (include "mongo.ownUri" .) "SCRIPTS" "/scripts" "HOME" "/scratch" "NEW_SET_SECONDS" "3600" "IS_RESTORE" (include "mongo.isRestore" .) }}
{{- $volumes := dict "scripts" (dict "configMap" (dict "name" $name)) "scratch" (dict "emptyDir" dict) }}
{{- if $values.auth.enabled }}
{{- $keys := $values.auth.secretKeys }}
{{- $env = merge $env (dict "MONGODB_USERNAME" (replace "$" "$$" $values.auth.username) "MONGODB_USERNAME_FILE" (print "/auth/" $keys.username) "MONGODB_PASSWORD_FILE" (print "/auth/" $keys.password)) }}
{{- $_ := set $volumes "auth" (dict "secret" (dict "secretName" (include "mongo.authSecret" .) "defaultMode" 288)) }}
{{- end }}
{{- if include "mongo.usesTls" . }}
{{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" (include "mongo.tlsSecret" .) "items" (list (dict "key" "ca.crt" "path" "ca.crt")))) }}
{{- end }}
{{- $container := dict "image" (include "mongo.image" (list . $values.mongod.image)) "command" (list "mongosh" "--nodb" "--quiet" "--eval" (.Files.Get "files/init.js")) "env" list "volumeMounts" list "resources" (dict "requests" (dict "cpu" "100m" "memory" "512Mi")) }}
{{- range $setting, $value := $env }}
{{- $_ := set $container "env" (append $container.env (dict "name" $setting "value" $value)) }}
{{- end }}
{{- $pod := dict "automountServiceAccountToken" false "volumes" list }}
{{- range $volume, $source := $volumes }}
{{- $_ := set $container "volumeMounts" (append $container.volumeMounts (dict "name" $volume "mountPath" (print "/" $volume))) }}
{{- $_ = set $pod "volumes" (append $pod.volumes (merge (dict "name" $volume) $source)) }}
{{- end }}
{{ include "mongo.hookJob" (dict "root" . "suffix" "init" "label" "mongo-init" "account" "default" "annotations" (dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-weight" "2") "container" $container "pod" $pod "spec" (dict "backoffLimit" 0 "activeDeadlineSeconds" (include "mongo.hookDeadline" . | int))) }}
{{- end }}
