{{- /* Takes the values under backup or restore. */}}
{{- define "mongo.storeName" -}}
{{ .claim | default (printf "%s %s" (trim .s3.endpoint | trimSuffix "/") (trim .s3.url | trimSuffix "/")) }}
{{- end }}

{{- /* The set's URI for a pod that mounts the CA as `tls`. */}}
{{- define "mongo.ownUri" -}}
mongodb://{{ include "mongo.address" (dict "root" .) }}{{ if include "mongo.usesTls" . }}&tlsCAFile=/tls/ca.crt{{ end }}
{{- end }}

{{- /* The name of the restore Job's Service. */}}
{{- define "mongo.restoreService" -}}
{{ include "mongo.name" . | trunc 44 | trimSuffix "-" }}-restore
{{- end }}

{{- define "mongo.restoreUrl" -}}
http://{{ include "mongo.restoreService" . }}.{{ include "mongo.domain" . }}:9928
{{- end }}

{{- /*
What a container that runs a `backup` command needs to reach the set, as the JSON of { env, mounts, volumes }. It logs in with the set's key.
The volumes are those that a member's pod has anyway.
*/}}
{{- define "mongo.setAccess" -}}
{{- $values := .Values }}
{{- $access := dict "env" (dict "MONGODB_URI" (include "mongo.ownUri" .)) "mounts" list "volumes" list }}
{{- $secrets := dict }}
{{- if $values.auth.enabled }}
{{- $_ := set $access.env "MONGO_SIDECAR_KEYFILE" (print "/auth/" $values.auth.secretKeys.keyfile) }}
{{- $_ = set $secrets "auth" (list (include "mongo.authSecret" .) $values.auth.secretKeys.keyfile) }}
{{- end }}
{{- if include "mongo.usesTls" . }}
{{- $_ := set $secrets "tls" (list (include "mongo.tlsSecret" .) "ca.crt") }}
{{- end }}
{{- range $name, $secret := $secrets }}
{{- $source := dict "secretName" (first $secret) "items" (list (dict "key" (last $secret) "path" (last $secret))) "defaultMode" 288 }}
{{- $_ := set $access "volumes" (append $access.volumes (dict "name" $name "secret" $source)) }}
{{- $_ = set $access "mounts" (append $access.mounts (dict "name" $name "mountPath" (print "/" $name))) }}
{{- end }}
{{- toJson $access }}
{{- end }}

{{- /* What such a container needs to reach a store, in the same form and with envFrom. Takes the values under backup or restore. */}}
{{- define "mongo.storeAccess" -}}
{{- $env := dict "MONGO_BACKUP_STORE" (.s3.url | default "/backups") "AWS_ENDPOINT_URL" .s3.endpoint "AWS_REGION" .s3.region "MONGO_BACKUP_BUCKET_IN_HOST" .s3.bucketInHost }}
{{- $sources := dict }}
{{- with .claim }}
{{- $_ := set $sources "backups" (dict "persistentVolumeClaim" (dict "claimName" .)) }}
{{- end }}
{{- with .s3.caSecret }}
{{- $_ := set $sources "store-ca" (dict "secret" (dict "secretName" . "items" (list (dict "key" "ca.crt" "path" "ca.crt")))) }}
{{- $_ = set $env "AWS_CA_BUNDLE" "/store-ca/ca.crt" }}
{{- end }}
{{- with .encryptionSecret }}
{{- $_ := set $sources "store-key" (dict "secret" (dict "secretName" . "items" (list (dict "key" "key" "path" "key")) "defaultMode" 288)) }}
{{- $_ = set $env "MONGO_BACKUP_KEY_FILE" "/store-key/key" }}
{{- end }}
{{- $access := dict "env" $env "extraEnv" .extraEnv "mounts" (.extraVolumeMounts | default list) "volumes" (.extraVolumes | default list) }}
{{- range $name, $source := $sources }}
{{- $_ := set $access "volumes" (append $access.volumes (merge (dict "name" $name) $source)) }}
{{- $_ = set $access "mounts" (append $access.mounts (dict "name" $name "mountPath" (print "/" $name))) }}
{{- end }}
{{- with .s3.existingSecret }}
{{- $_ := set $access "envFrom" (list (dict "secretRef" (dict "name" .))) }}
{{- end }}
{{- toJson $access }}
{{- end }}

{{- /* Takes a list of such accesses, and gives the JSON of a container's env, envFrom and volumeMounts. */}}
{{- define "mongo.withAccess" -}}
{{- $container := dict "env" list "envFrom" list "volumeMounts" list }}
{{- range . }}
{{- range $name, $value := .env }}
{{- if $value }}
{{- $_ := set $container "env" (append $container.env (dict "name" $name "value" (toString $value))) }}
{{- end }}
{{- end }}
{{- range $field, $more := dict "env" .extraEnv "envFrom" .envFrom "volumeMounts" .mounts }}
{{- $_ := set $container $field (concat (get $container $field) ($more | default list)) }}
{{- end }}
{{- end }}
{{- toJson $container }}
{{- end }}

{{- /* An init container that copies our program out of the sidecar's image, so that it can run in mongod's. */}}
{{- define "mongo.programContainer" -}}
name: program
image: {{ include "mongo.image" (list . .Values.sidecar.image) | quote }}
args: [backup, install, /program]
resources: {{ toJson .Values.sidecar.resources }}
securityContext: {{ include "mongo.sidecarSecurity" . }}
volumeMounts: [{ name: backup-program, mountPath: /program }]
{{- end }}

{{- /*
A container of a member's pod that runs a `backup` command beside mongod's files. Takes a dict of root, name, args, resources, whether the
files are readOnly, and further accesses.
*/}}
{{- define "mongo.backupContainer" -}}
{{- $values := .root.Values }}
{{- $mounts := list (dict "name" "backup-program" "mountPath" "/program") }}
{{- range prepend ($values.mongod.extraVolumeMounts | default list) (dict "name" $values.storage.claimName "mountPath" "/data/db" "subPath" $values.storage.subPath) }}
{{- $mounts = append $mounts ($.readOnly | ternary (merge (dict "readOnly" true) .) .) }}
{{- end }}
{{- $env := dict "GLIBC_TUNABLES" (include "mongo.tunables" .root) "MONGO_BACKUP_CACHE_GB" (include "mongo.cacheGb" .resources) }}
{{- $podName := list (dict "name" "POD_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name"))) }}
{{- $accesses := concat (list (dict "env" $env "extraEnv" $podName "mounts" $mounts) (include "mongo.setAccess" .root | fromJson)) .accesses }}
{{- $container := dict "name" .name "command" (list "/program/mongo-k8s-sidecar" "backup") "args" .args "resources" .resources "terminationMessagePolicy" "FallbackToLogsOnError" }}
{{- $_ := set $container "image" (include "mongo.image" (list .root ($values.backup.image | default $values.mongod.image))) }}
{{- $_ = set $container "securityContext" (include "mongo.sidecarSecurity" .root | fromJson) }}
{{- merge $container (include "mongo.withAccess" $accesses | fromJson) | toJson }}
{{- end }}

{{- /* The backup member's container that takes the backups, and the volumes that it adds to the pod, as the JSON of { container, volumes }. */}}
{{- define "mongo.backupService" -}}
{{- $backup := .Values.backup }}
{{- $store := include "mongo.storeAccess" $backup | fromJson }}
{{- $env := dict "TMPDIR" "/backup-scratch" "HOME" "/backup-scratch" "MONGO_BACKUP_DBPATH" (include "mongo.dbPath" . | replace "$" "$$") }}
{{- $_ := set $env "MONGO_BACKUP_MEMBER" (printf "$(POD_NAME).%s.%s:27017" (include "mongo.service" .) (include "mongo.domain" .)) }}
{{- $own := dict "env" $env "mounts" (list (dict "name" "backup-scratch" "mountPath" "/backup-scratch")) }}
{{- $args := list "run" (print "--schedule=" $backup.schedule) (print "--check-schedule=" $backup.checkSchedule) (printf "--keep-days=%d" (int $backup.keepDays)) }}
{{- $resources := include "mongo.resources" $backup.resources | fromJson }}
{{- $container := include "mongo.backupContainer" (dict "root" . "name" "backup" "args" $args "resources" $resources "readOnly" true "accesses" (list $own $store)) | fromJson }}
{{- $_ = set $container "ports" (list (dict "name" "backup" "containerPort" 9928)) }}
{{- $claim := include "mongo.claim" (list . (include "mongo.name" .) .Values.storage.size) | fromYaml }}
{{- $scratch := $backup.scratch | default (dict "ephemeral" (dict "volumeClaimTemplate" (dict "spec" $claim))) }}
{{- dict "container" $container "volumes" (append $store.volumes (merge (dict "name" "backup-scratch") $scratch)) | toJson }}
{{- end }}

{{- /* The init container that fills the first pod's volume from the restore Job. Takes the root and mongod's resources. */}}
{{- define "mongo.restoreContainer" -}}
{{- $root := first . }}
{{- $own := dict "env" (dict "TMPDIR" "/program" "HOME" "/program") }}
{{- if $root.Values.auth.enabled }}
{{- $_ := merge $own.env (include "mongo.adminEnv" $root | fromJson) }}
{{- end }}
{{- $args := list "fill" (include "mongo.restoreUrl" $root) (include "mongo.dbPath" $root | replace "$" "$$") "$(POD_NAME)" }}
{{- include "mongo.backupContainer" (dict "root" $root "name" "restore" "args" $args "resources" (last .) "readOnly" false "accesses" (list $own)) }}
{{- end }}
