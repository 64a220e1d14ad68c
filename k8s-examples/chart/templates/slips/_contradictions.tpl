{{- /* Values that are each valid, and cannot all hold. */}}
{{- define "mongo.contradictionSlips" -}}
{{- $values := .Values }}
{{- $mongod := $values.mongod }}
{{- $config := include "mongo.leaves" (list "mongod.config" ($mongod.config | default dict)) | fromJson }}

{{- /* A tag that is not a release of MongoDB, such as latest or 1.2, says nothing. The tag 8 is the newest release of 8. */}}
{{- $tag := regexFind `:([4-9]|[1-9][0-9])([.][0-9]+|$|-)` (base $mongod.image | splitList "@" | first) | trimAll ":-" }}
{{- $featureVersion := $mongod.featureCompatibilityVersion | default "" | toString | trim }}
{{- if and $tag $featureVersion (gt (float64 $featureVersion) (contains "." $tag | ternary $tag (print $tag ".9") | float64)) }}
mongod.featureCompatibilityVersion is {{ $featureVersion }}, above the {{ $tag }} of mongod.image, so it would never be set. Give "{{ $tag }}", or a newer image.
{{- end }}

{{- /* Each option as mongod will have it, whether from its flag or from the configuration file. */}}
{{- $options := dict }}
{{- range $flag, $key := dict "replSet" "replication.replSetName" "port" "net.port" "oplogSize" "replication.oplogSizeMB" "wiredTigerCacheSizeGB" "storage.wiredTiger.engineConfig.cacheSizeGB" }}
{{- $given := regexFind (printf "--%s[= ][^ ]+" $flag) (join " " $mongod.extraArgs) | trimPrefix (print "--" $flag) | trimAll "= " }}
{{- with $given | default (get $config (print "mongod.config." $key)) }}
{{- $_ := set $options $flag (dict "value" . "path" ($given | empty | ternary (print "mongod.config." $key) (printf "--%s in mongod.extraArgs" $flag))) }}
{{- end }}
{{- end }}
{{- with $options.replSet }}
{{- if ne (toString .value) $values.replicaSetName }}
{{ .path }} is {{ .value }}, and replicaSetName is {{ $values.replicaSetName }}. Give only replicaSetName.
{{- end }}
{{- end }}
{{- with $options.port }}
{{- if ne (int .value) 27017 }}
{{ .path }} is {{ .value }}, and the chart's Services and connection strings use 27017. Remove it.
{{- end }}
{{- end }}
{{- with $options.oplogSize }}
{{- if ge (mulf .value 1048576) (include "mongo.number" $values.storage.size | float64) }}
{{ .path }} is {{ int .value }} MB, so the oplog alone would fill the {{ $values.storage.size }} of storage.size. Raise storage.size.
{{- end }}
{{- end }}
{{- $limit := (($mongod.resources).limits).memory }}
{{- with and $limit $options.wiredTigerCacheSizeGB }}
{{- if ge (mulf .value 1073741824) (include "mongo.number" $limit | float64) }}
{{ .path }} is {{ .value }} GB, so the cache alone would exceed the {{ $limit }} of mongod.resources.limits.memory. Remove it, and the chart sizes the cache.
{{- end }}
{{- end }}

{{- $security := deepCopy ($values.podSecurityContext | default dict) }}
{{- range $key, $value := $values.containerSecurityContext }}
{{- $_ := set $security $key $value }}
{{- end }}
{{- if and $security.runAsNonRoot (eq (toJson $security.runAsUser) "0") }}
runAsUser is 0 and runAsNonRoot is true, so no container would start. Set podSecurityContext.runAsNonRoot=false, or choose another user.
{{- end }}

{{- $volumes := list $values.storage.claimName "private" "declared" (and $values.auth.enabled "auth") (and $values.tls.enabled "tls") (and $mongod.config "config") }}
{{- range $values.extraVolumes }}
{{- $volumes = append $volumes .name }}
{{- end }}
{{- $mounts := concat ($mongod.extraVolumeMounts | default list) ($values.sidecar.extraVolumeMounts | default list) }}
{{- range concat ($values.extraContainers | default list) ($values.extraInitContainers | default list) }}
{{- $mounts = concat $mounts (.volumeMounts | default list) }}
{{- end }}
{{- range $mounts }}
{{- if not (has .name $volumes) }}
The volume {{ .name }} is mounted at {{ .mountPath }}, and the pod has no such volume. Add it to extraVolumes.
{{- end }}
{{- end }}

{{- range $section := list "backup" "restore" }}
{{- $place := get $values $section }}
{{- $placeVolumes := eq $section "backup" | ternary $volumes list }}
{{- range $place.extraVolumes }}
{{- $placeVolumes = append $placeVolumes .name }}
{{- end }}
{{- range $place.extraVolumeMounts }}
{{- if not (has .name $placeVolumes) }}
The volume {{ .name }} is mounted at {{ .mountPath }}, and the pod has no such volume. Add it to {{ $section }}.extraVolumes.
{{- end }}
{{- end }}
{{- if and $place.claim (not $place.s3.url) (values $place.s3 | compact) }}
{{ $section }}.s3 would have no effect beside {{ $section }}.claim. Give either {{ $section }}.claim or {{ $section }}.s3.url.
{{- end }}
{{- end }}

{{- if and $values.backup.enabled $tag (lt (float64 $tag) 6.0) }}
Backups need MongoDB 6.0 or later, and mongod.image is {{ $tag }}. Upgrade MongoDB first, or set backup.enabled=false.
{{- end }}
{{- if and $values.backup.enabled (regexMatch "shardsvr|configsvr" (toJson (list $mongod.extraArgs $mongod.config))) }}
A backup of one shard would lose transactions across shards. Set backup.enabled=false, and back up the whole cluster.
{{- end }}

{{- $copies := add $values.replicas (int $values.hidden.replicas) }}
{{- if and $values.replicas $values.arbiter.enabled (gt (int $values.arbiter.defaultWriteConcern) $copies) }}
arbiter.defaultWriteConcern is {{ $values.arbiter.defaultWriteConcern }}, and only {{ $copies }} members hold data, so every write would wait for ever. Give majority.
{{- end }}
{{- if gt (add $copies ($values.backup.enabled | empty | ternary 0 1) ($values.arbiter.enabled | empty | ternary 0 1)) 50 }}
replicas, hidden.replicas, the backup member and the arbiter add up to more than the 50 members that MongoDB allows.
{{- end }}
{{- if and $values.tls.issuerRef (not $values.tls.issuerRef.name) }}
tls.issuerRef names no issuer. Give tls.issuerRef.name.
{{- end }}
{{- end }}
