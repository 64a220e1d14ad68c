{{- /* Takes the values under backup or restore. */}}
{{- define "mongo.storeName" -}}
{{ .claim | default (printf "%s %s" (trim .s3.endpoint | trimSuffix "/") (trim .s3.url | trimSuffix "/")) }}
{{- end }}

{{- /* The set's URI for a pod that mounts the CA as `tls`. */}}
{{- define "mongo.ownUri" -}}
mongodb://{{ include "mongo.address" (dict "root" .) }}{{ if include "mongo.usesTls" . }}&tlsCAFile=/tls/ca.crt{{ end }}
{{- end }}

{{- /*
The container and the rest of the spec of a pod that runs a `backup` command. It has the tools' image, and copies our program from the sidecar's.
Takes a dict of root, place (the values under backup or restore), args, options for the URI, and login: a Secret, and the setting for each key of it.
*/}}
{{- define "mongo.backupPod" -}}
{{- $values := .root.Values }}
{{- $place := .place }}
{{- $env := dict "MONGODB_URI" (print (include "mongo.ownUri" .root) .options) "MONGO_BACKUP_STORE" ($place.s3.url | default "/backups") "TMPDIR" "/scratch" "HOME" "/scratch" }}
{{- $env = merge $env (dict "GLIBC_TUNABLES" (include "mongo.tunables" .root) "AWS_ENDPOINT_URL" $place.s3.endpoint "AWS_REGION" $place.s3.region) }}
{{- $volumes := dict "program" (dict "emptyDir" dict) "scratch" (.scratch | default (dict "emptyDir" dict)) }}
{{- with $place.claim }}
{{- $_ := set $volumes "backups" (dict "persistentVolumeClaim" (dict "claimName" .)) }}
{{- end }}
{{- if include "mongo.usesTls" .root }}
{{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" (include "mongo.tlsSecret" .root) "items" (list (dict "key" "ca.crt" "path" "ca.crt")))) }}
{{- end }}
{{- if $values.auth.enabled }}
{{- $items := list }}
{{- range $setting, $key := .login.keys }}
{{- $items = append $items (dict "key" $key "path" $key) }}
{{- $_ := set $env $setting (print "/login/" $key) }}
{{- end }}
{{- $_ := set $volumes "login" (dict "secret" (dict "secretName" .login.secret "items" $items "defaultMode" 288)) }}
{{- end -}}
container:
  image: {{ include "mongo.image" (list .root ($values.backup.image | default $values.mongod.image)) | quote }}
  command: [/program/mongo-k8s-sidecar, backup]
  args: {{ toJson .args }}
  env:
    {{- range $name, $value := $env }}
    {{- if $value }}
    - { name: {{ $name }}, value: {{ quote $value }} }
    {{- end }}
    {{- end }}
  {{- with $place.s3.existingSecret }}
  envFrom: [{ secretRef: { name: {{ quote . }} } }]
  {{- end }}
  resources: {{ include "mongo.resources" $values.backup.resources }}
  securityContext: {{ include "mongo.sidecarSecurity" .root }}
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    {{- range $name, $_ := $volumes }}
    - { name: {{ $name }}, mountPath: /{{ $name }} }
    {{- end }}
pod:
  automountServiceAccountToken: false
  enableServiceLinks: false
  initContainers:
    - name: program
      image: {{ include "mongo.image" (list .root $values.sidecar.image) | quote }}
      args: [backup, install, /program]
      resources: {{ toJson $values.sidecar.resources }}
      securityContext: {{ include "mongo.sidecarSecurity" .root }}
      volumeMounts: [{ name: program, mountPath: /program }]
  volumes:
    {{- range $name, $source := $volumes }}
    - {{ merge (dict "name" $name) $source | toJson }}
    {{- end }}
{{- end }}
