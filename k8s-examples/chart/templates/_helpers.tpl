{{- define "mongo.name" -}}
{{- if not (and .Values.backup .Values.featureDefaults) }}
{{- fail "--reuse-values leaves out the values that this chart has gained. Use --reset-then-reuse-values." }}
{{- end -}}
{{ include "mongo.nameUnder" (list . (include "mongo.alias" .)) }}
{{- end }}

{{- define "mongo.service" -}}
{{ .Values.serviceName | default (include "mongo.name" .) }}
{{- end }}

{{- /* Not empty once clients are to use TLS. Under allowTLS, a member that has not restarted yet has none. */}}
{{- define "mongo.usesTls" -}}
{{ if and .Values.tls.enabled (ne .Values.tls.mode "allowTLS") }}true{{ end }}
{{- end }}

{{- /* auth.users, and the login for the exporter. */}}
{{- define "mongo.users" -}}
{{- $exporter := and .Values.auth.enabled .Values.metrics.exporter.enabled | empty | ternary list (list (dict "name" "sidecar-exporter" "roles" (list "clusterMonitor" "read@local"))) }}
{{- concat (.Values.auth.users | default list) $exporter | toJson }}
{{- end }}

{{- define "mongo.selector" -}}
{ app.kubernetes.io/name: mongo, app.kubernetes.io/instance: {{ include "mongo.instance" . | quote }} }
{{- end }}

{{- /* A label selector for every member but the backup member, which adds nothing to what the set can survive. */}}
{{- define "mongo.servingSelector" -}}
{ matchLabels: {{ include "mongo.selector" . }}, matchExpressions: [{ key: app.kubernetes.io/component, operator: NotIn, values: [backup] }] }
{{- end }}

{{- define "mongo.selectorText" -}}
app.kubernetes.io/name=mongo,app.kubernetes.io/instance={{ include "mongo.instance" . }}
{{- end }}

{{- define "mongo.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "mongo.authSecret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-auth" (include "mongo.name" .)) }}
{{- end }}

{{- define "mongo.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "mongo.name" .)) }}
{{- end }}

{{- /* Takes the root and a user. */}}
{{- define "mongo.userSecret" -}}
{{ include "mongo.name" (first .) }}-user-{{ regexReplaceAll "[^a-z0-9]+" (lower (last .).name) "-" | trimAll "-" }}
{{- end }}

{{- /* Merges a list of maps, of which the first wins, and makes each value text. A number from a values file is a float. */}}
{{- define "mongo.texts" -}}
{{- $merged := dict }}
{{- range reverse . }}
{{- range $key, $value := . }}
{{- $_ := set $merged $key (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- end }}
{{- toJson $merged }}
{{- end }}

{{- /* Takes a dict of root, name, and any labels and annotations. */}}
{{- define "mongo.metadata" -}}
{{- $labels := include "mongo.texts" (list .labels (include "mongo.selector" .root | fromYaml) .root.Values.commonLabels) }}
{{- $annotations := include "mongo.texts" (list .annotations .root.Values.commonAnnotations) -}}
{ name: {{ .name | default (include "mongo.name" .root) | quote }}, labels: {{ $labels }}, annotations: {{ $annotations }} }
{{- end }}

{{- /* Each StatefulSet's kind and size, by its name. One that is turned off stays, at zero, which tells the sidecars that its pods are not coming back. */}}
{{- define "mongo.groups" -}}
{{- $name := include "mongo.name" . }}
{{ $name | quote }}: { kind: main, replicas: {{ .Values.replicas }} }
{{- range $kind, $replicas := dict "arbiter" (.Values.arbiter.enabled | empty | ternary 0 1) "backup" (.Values.backup.enabled | empty | ternary 0 1) "hidden" (int .Values.hidden.replicas) }}
{{- $set := printf "%s-%s" (trunc 44 $name) $kind }}
{{- if or $replicas (lookup "apps/v1" "StatefulSet" $.Release.Namespace $set) }}
{{ $set }}: { kind: {{ $kind }}, replicas: {{ $.Values.replicas | empty | ternary 0 $replicas }} }
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes the root, a StatefulSet's name and an ordinal. */}}
{{- define "mongo.externalAddress" -}}
{{ (first .).Values.external.address | replace "{pod}" (printf "%s-%d" (index . 1) (last .)) | replace "{ordinal}" (toString (last .)) }}
{{- end }}

{{- /* Each pod's address for clients outside, by its name. */}}
{{- define "mongo.externalAddresses" -}}
{{- $addresses := dict }}
{{- range $set, $group := and .Values.external.enabled (include "mongo.groups" . | fromYaml) | default dict }}
{{- range until (int $group.replicas) }}
{{- $_ := set $addresses (printf "%s-%d" $set .) (include "mongo.externalAddress" (list $ $set .)) }}
{{- end }}
{{- end }}
{{- toJson $addresses }}
{{- end }}

{{- define "mongo.certificateNames" -}}
{{- $name := include "mongo.name" . }}
{{- $names := list (printf "*.%s.%s" (include "mongo.service" .) (include "mongo.domain" .)) (printf "%s-primary.%s" $name (include "mongo.domain" .)) }}
{{- range include "mongo.externalAddresses" . | fromJson }}
{{- $names = append $names (splitList ":" . | first) }}
{{- end }}
{{- uniq $names | join "," }}
{{- end }}

{{- /* A connection string from its hosts on. Takes a dict of root, and any database and whether it is for outside. */}}
{{- define "mongo.address" -}}
{{- $name := include "mongo.name" .root }}
{{- $values := .root.Values }}
{{- range $ordinal := until (int (max 1 $values.replicas)) }}
{{- $pod := printf "%s-%d" $name $ordinal }}
{{- if $ordinal }},{{ end }}
{{- if $.outside }}{{ include "mongo.externalAddress" (list $.root $name $ordinal) }}{{ else }}{{ $pod }}.{{ include "mongo.service" $.root }}.{{ include "mongo.domain" $.root }}{{ end }}
{{- end -}}
/{{ .database | default "" | urlquery }}?replicaSet={{ $values.replicaSetName }}&connectTimeoutMS=2000&heartbeatFrequencyMS=500{{ if include "mongo.usesTls" .root }}&tls=true{{ end }}
{{- end }}

{{- /* Takes the root and an image. global.imageRegistry replaces the image's own registry. */}}
{{- define "mongo.image" -}}
{{- $image := trim (last .) }}
{{- with ((first .).Values.global).imageRegistry | default "" | trim | trimSuffix "/" }}
{{- if not (hasPrefix (print . "/") $image) }}
{{- $image = printf "%s/%s" . (regexReplaceAll `^([^/]*[.:][^/]*|localhost)/` $image "") }}
{{- end }}
{{- end }}
{{- $image }}
{{- end }}

{{- /* What every pod of the chart has in its spec. */}}
{{- define "mongo.podBasics" -}}
securityContext: {{ .Values.openshift | ternary (omit .Values.podSecurityContext "runAsUser" "runAsGroup" "fsGroup") .Values.podSecurityContext | toJson }}
{{- $pullSecrets := list }}
{{- range concat (.Values.imagePullSecrets | default list) ((.Values.global).imagePullSecrets | default list) }}
{{- $pullSecrets = append $pullSecrets (kindIs "string" . | ternary (dict "name" .) .) }}
{{- end }}
{{- with $pullSecrets }}
imagePullSecrets: {{ uniq . | toJson }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ include "mongo.texts" (list .) }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "mongo.sidecarSecurity" -}}
{{ mergeOverwrite (dict "readOnlyRootFilesystem" true) .Values.containerSecurityContext | toJson }}
{{- end }}

{{- /* The annotations by which neither Helm nor Argo CD deletes an object that leaves the render. The Job sets the same. */}}
{{- define "mongo.kept" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
argocd.argoproj.io/compare-options: IgnoreExtraneous
{{- end }}

{{- /* The names of fifty pods or claims, as a Role lists them. Takes what comes before the ordinal. */}}
{{- define "mongo.everyOrdinal" -}}
{{ range until 50 }}{{ $ }}-{{ . }}, {{ end }}
{{- end }}

{{- /* A Kubernetes quantity, as a plain number. */}}
{{- define "mongo.number" -}}
{{- $units := dict "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) }}
{{- $number := toString . | trimSuffix $unit }}
{{- if or (not (regexMatch "^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$" $number)) (and $unit (not (hasKey $units $unit))) }}
{{- fail (printf "%v is not an amount of memory or CPU, such as 2Gi or 500m." .) }}
{{- end }}
{{- mulf $number (get $units $unit | default 1) }}
{{- end }}

{{- /* Takes a container's resources. Helm merges in the default requests, and Kubernetes refuses one above its limit. */}}
{{- define "mongo.resources" -}}
{{- $resources := deepCopy (. | default dict) }}
{{- range $name, $limit := pick ($resources.limits | default dict) "cpu" "memory" }}
{{- $request := get ($resources.requests | default dict) $name }}
{{- if and $limit $request (gt (include "mongo.number" $request | float64) (include "mongo.number" $limit | float64)) }}
{{- $_ := set $resources.requests $name $limit }}
{{- end }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{- /* Where mongod keeps its data. */}}
{{- define "mongo.dbPath" -}}
{{- $flag := regexFind "--dbpath[= ][^ ]+" (join " " .Values.mongod.extraArgs) | trimPrefix "--dbpath" | trimAll "= " }}
{{- $flag | default (dig "storage" "dbPath" "/data/db" (.Values.mongod.config | default dict)) | clean }}
{{- end }}

{{- /* Takes a container's resources, and gives MongoDB's own formula for its cache in GB. Without a limit, mongod would apply it to the whole node. */}}
{{- define "mongo.cacheGb" -}}
{{- with (.limits).memory | default (.requests).memory }}
{{- round (divf (subf (divf (include "mongo.number" .) 1073741824) 1) 2 | maxf 0.25) 3 }}
{{- end }}
{{- end }}

{{- /* The JSON of the variables that give the administrator's login to a container which mounts the Secret as `auth`. */}}
{{- define "mongo.adminEnv" -}}
{{- $auth := .Values.auth }}
{{- $name := empty $auth.username | ternary (dict "MONGODB_USERNAME_FILE" (print "/auth/" $auth.secretKeys.username)) (dict "MONGODB_USERNAME" (replace "$" "$$" $auth.username)) }}
{{- merge (dict "MONGODB_PASSWORD_FILE" (print "/auth/" $auth.secretKeys.password)) $name | toJson }}
{{- end }}
