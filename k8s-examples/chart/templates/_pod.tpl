{{- /* A member's pod. Takes a dict of root, kind and labels. */}}
{{- define "mongo.pod" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $name := include "mongo.name" $root }}
{{- $auth := $values.auth.enabled }}
{{- $tls := $values.tls.enabled }}
{{- /* An arbiter holds no users, so the exporter could not log in to it. */}}
{{- $hasExporter := and $values.metrics.exporter.enabled (ne .kind "arbiter") }}
{{- $isBackup := eq .kind "backup" }}
{{- $backup := and $isBackup $values.backup.enabled (include "mongo.backupService" $root | fromJson) }}
{{- $restores := and (eq .kind "main") $values.restore.time }}

{{- $annotations := dict }}
{{- if $values.metrics.enabled }}
{{- $annotations = dict "prometheus.io/scrape" true "prometheus.io/port" ($isBackup | ternary 9928 9927) }}
{{- end }}
{{- with $values.mongod.config }}
{{- $_ := set $annotations "checksum/config" (toJson . | sha256sum) }}
{{- end }}
{{- $options := get (dict "main" dict "arbiter" (dict "arbiter" true) "backup" (dict "hidden" true "votes" 0) "hidden" (dict "hidden" true "votes" 0 "delay-seconds" $values.hidden.delaySeconds)) .kind }}
{{- if $values.external.enabled }}
{{- $_ := set $options "horizons" (printf "external=%s" $values.external.address) }}
{{- else if dig "spec" "template" "metadata" "annotations" "mongo-k8s-sidecar/horizons" "" (lookup "apps/v1" "StatefulSet" $root.Release.Namespace $name) }}
{{- /* An option that a pod no longer mentions would stay. */}}
{{- $_ := set $options "horizons" "none" }}
{{- end }}
{{- $given := $values.podAnnotations }}
{{- if eq .kind "arbiter" }}
{{- $given = omit $given "mongo-k8s-sidecar/tags" }}
{{- end }}
{{- if ne .kind "main" }}
{{- $given = omit $given "mongo-k8s-sidecar/priority" }}
{{- end }}
{{- range $option, $value := $options }}
{{- $_ := set $annotations (printf "mongo-k8s-sidecar/%s" $option) $value }}
{{- end }}

{{- $env := dict "KUBERNETES_CLUSTER_DOMAIN" $values.clusterDomain "MONGO_SIDECAR_SHORT_TIMERS" true "MONGO_SIDECAR_FEATURE_VERSION_FILE" "/declared/feature-version" }}
{{- $mounts := list }}
{{- if ne .kind "main" }}
{{- $env = merge $env (dict "MONGO_SIDECAR_POD_LABELS" (include "mongo.selectorText" $root) "KUBERNETES_MONGO_SERVICE_NAME" (include "mongo.service" $root)) }}
{{- end }}
{{- if $auth }}
{{- $keys := $values.auth.secretKeys }}
{{- $env = merge $env (dict "MONGO_SIDECAR_KEYFILE" (print "/auth/" $keys.keyfile) "MONGO_SIDECAR_USERS_FILE" "/declared/users.yaml" "MONGO_SIDECAR_SYNC_ADMIN_PASSWORD" true) }}
{{- $env = merge $env (include "mongo.adminEnv" $root | fromJson) }}
{{- $mounts = append $mounts (dict "name" "auth" "mountPath" "/auth") }}
{{- end }}
{{- if include "mongo.usesTls" $root }}
{{- $env = merge $env (dict "MONGO_TLS_CA" "/tls/ca.crt" "MONGO_SIDECAR_SERVER_CERT" "/private/tls.pem") }}
{{- end }}
{{- if $tls }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/tls") }}
{{- end }}
{{- $mounts = append $mounts (dict "name" "private" "mountPath" "/private") }}
{{- $sidecarMounts := append $mounts (dict "name" "declared" "mountPath" "/declared") }}
{{- $dbPath := include "mongo.dbPath" $root }}
{{- $isOnClaim := hasPrefix "/data/db/" (printf "%s/" $dbPath) }}
{{- $isHeld := $isOnClaim }}
{{- range $values.mongod.extraVolumeMounts }}
{{- $isHeld = and $isHeld (not (hasPrefix (printf "%s/" (clean .mountPath)) (printf "%s/" $dbPath))) }}
{{- end }}
{{- if $isHeld }}
{{- $_ := set $env "MONGO_SIDECAR_DATA_DIR" (replace "$" "$$" $dbPath) }}
{{- $sidecarMounts = append $sidecarMounts (dict "name" $values.storage.claimName "mountPath" "/data/db" "subPath" $values.storage.subPath "readOnly" true) }}
{{- end }}
{{- if $values.arbiter.enabled }}
{{- $_ := set $env "MONGO_SIDECAR_ONE_COPY_WRITES" (eq (toString $values.arbiter.oneCopyWrites) "true") }}
{{- $_ := set $env "MONGO_SIDECAR_DEFAULT_WRITE_CONCERN" $values.arbiter.defaultWriteConcern }}
{{- end }}
{{- if or $values.restore.snapshots $values.restore.claims }}
{{- $_ := set $env "MONGO_SIDECAR_RECOVERY" "restore" }}
{{- end }}

{{- $resources := include "mongo.resources" (eq .kind "arbiter" | ternary $values.arbiter.resources $values.mongod.resources) | fromJson }}
{{- $cacheGb := include "mongo.cacheGb" $resources }}
{{- $hasCacheSize := regexMatch "[cC]acheSize(GB|Pct)|cache_size" (toJson (list $values.mongod.extraArgs $values.mongod.config)) }}

{{- /* Not a spread constraint: one on zones makes the scheduler ignore every node that has no zone. */}}
{{- $selector := include "mongo.servingSelector" $root | fromYaml }}
{{- $apart := list }}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
{{- $apart = append $apart (dict "weight" 100 "podAffinityTerm" (dict "topologyKey" . "labelSelector" $selector)) }}
{{- end }}
{{- $affinity := deepCopy ($values.affinity | default dict) }}
{{- if $isBackup }}
{{- /* The backup member may share a node with any member, so that it needs no node of its own, and drives no two voters onto one. */}}
{{- $affinity = omit $affinity "podAntiAffinity" }}
{{- else if not (hasKey $affinity "podAntiAffinity") }}
{{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" $apart) }}
{{- end -}}

metadata:
  labels: {{ include "mongo.texts" (list .labels $values.podLabels $values.commonLabels) }}
  annotations: {{ include "mongo.texts" (list $given $annotations $values.commonAnnotations) }}
spec:
  serviceAccountName: {{ and $isBackup $values.backup.serviceAccountName | default $name | quote }}
  {{- if $isBackup }}
  automountServiceAccountToken: true
  {{- end }}
  {{- include "mongo.podBasics" $root | nindent 2 }}
  terminationGracePeriodSeconds: 60
  affinity: {{ toJson $affinity }}
  topologySpreadConstraints:
    {{- range $isBackup | ternary list $values.topologySpreadConstraints }}
    - {{ hasKey . "labelSelector" | ternary . (merge (dict "labelSelector" $selector) .) | toJson }}
    {{- end }}
  initContainers:
    {{- range $values.extraInitContainers }}
    - {{ toJson . }}
    {{- end }}
    {{- if or $backup $restores }}
    - {{- include "mongo.programContainer" $root | nindent 6 }}
    {{- end }}
    {{- if $restores }}
    - {{ include "mongo.restoreContainer" (list $root $resources) }}
    {{- end }}
    {{- if and $isOnClaim (not $values.storage.ignoreOtherData) }}
    # mongod would start a new, empty set beside data that it was not pointed at.
    - name: find-data
      image: {{ include "mongo.image" (list $root $values.mongod.image) | quote }}
      command: [sh, -ec, {{ $root.Files.Get "files/find-data.sh" | quote }}, find-data]
      args: [/volume, {{ printf "./%s/%s" $values.storage.subPath (trimPrefix "/data/db" $dbPath) | clean | replace "$" "$$" | quote }}]
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{ toJson $values.sidecar.resources }}
      securityContext: {{ toJson $values.containerSecurityContext }}
      volumeMounts:
        - { name: {{ $values.storage.claimName | quote }}, mountPath: /volume, readOnly: true }
    {{- end }}
    {{- if or $auth $tls }}
    # mongod wants a keyfile that only it can read, and its key and certificate in one file. A link to that file follows renewals.
    - name: secrets
      image: {{ include "mongo.image" (list $root $values.mongod.image) | quote }}
      command:
        - sh
        - -ec
        - |
          umask 077
          rm -f /private/*
          {{- if $auth }}
          cat /auth/{{ $values.auth.secretKeys.keyfile }} >/private/keyfile
          {{- end }}
          {{- if $tls }}
          if [ -e /tls/tls-combined.pem ]; then ln -s /tls/tls-combined.pem /private/tls.pem
          else { cat /tls/tls.key; echo; cat /tls/tls.crt; } >/private/tls.pem; fi
          {{- end }}
      resources: {{ toJson $values.sidecar.resources }}
      securityContext: {{ toJson $values.containerSecurityContext }}
      volumeMounts: {{ toJson $mounts }}
    {{- end }}
    - name: sidecar
      image: {{ include "mongo.image" (list $root $values.sidecar.image) | quote }}
      restartPolicy: Always
      env:
        {{- range $setting, $value := include "mongo.texts" (list $values.sidecar.env $env) | fromJson }}
        - { name: {{ $setting | quote }}, value: {{ $value | quote }} }
        {{- end }}
      ports:
        - { name: sidecar, containerPort: 9927 }
      {{- if $isHeld }}
      # mongod starts once this passes. On an empty volume that is when the set has taken its vote.
      startupProbe: { httpGet: { path: /startupz, port: 9927 }, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 300 }
      {{- end }}
      readinessProbe: { httpGet: { path: /readyz, port: 9927 }, periodSeconds: 2, timeoutSeconds: 5 }
      livenessProbe: { httpGet: { path: /healthz, port: 9927 }, periodSeconds: 20, timeoutSeconds: 5 }
      resources: {{ toJson $values.sidecar.resources }}
      securityContext: {{ include "mongo.sidecarSecurity" $root }}
      volumeMounts: {{ concat $sidecarMounts $values.sidecar.extraVolumeMounts | toJson }}
  containers:
    - name: mongod
      image: {{ include "mongo.image" (list $root $values.mongod.image) | quote }}
      # Past the entrypoint, so that the image need not be the official one. The sidecar makes the users.
      command: [mongod]
      args:
        - --replSet={{ $values.replicaSetName }}
        - --bind_ip_all
        - --nounixsocket
        {{- if and $cacheGb (not $hasCacheSize) }}
        - --wiredTigerCacheSizeGB={{ $cacheGb }}
        {{- end }}
        {{- if and $isBackup (not (contains "--oplogSize" (toJson $values.mongod.extraArgs))) }}
        # Every base includes this member's oplog, and no member syncs from it.
        - --oplogSize=256
        {{- end }}
        # A secondary soon gives up on a sync source that is silent or behind, and mongod ends when its disk has hung for a minute or two.
        {{- range $parameter, $value := dict "oplogFetcherSteadyStateMaxFetcherRestarts" 0 "oplogNetworkTimeoutBufferSeconds" 1 "maxSyncSourceLagSecs" 1 "watchdogPeriodSeconds" 60 }}
        {{- if not (contains $parameter (toJson (list $values.mongod.extraArgs $values.mongod.config))) }}
        - --setParameter={{ $parameter }}={{ $value }}
        {{- end }}
        {{- end }}
        {{- if $values.mongod.config }}
        - --config=/config/mongod.conf
        {{- end }}
        {{- if $auth }}
        - --keyFile=/private/keyfile
        {{- if $values.auth.transition }}
        - --transitionToAuth
        {{- end }}
        {{- end }}
        {{- if $tls }}
        - --tlsMode={{ $values.tls.mode }}
        - --tlsCertificateKeyFile=/private/tls.pem
        - --tlsCAFile=/tls/ca.crt
        - --tlsAllowConnectionsWithoutCertificates
        {{- end }}
        {{- range $values.mongod.extraArgs }}
        - {{ quote . }}
        {{- end }}
      env:
        {{- if not (contains `"name":"GLIBC_TUNABLES"` (toJson $values.mongod.extraEnv)) }}
        - { name: GLIBC_TUNABLES, value: {{ include "mongo.tunables" $root | quote }} }
        {{- end }}
        {{- range $values.mongod.extraEnv }}
        - {{ toJson . }}
        {{- end }}
      ports:
        - { name: mongodb, containerPort: 27017 }
      lifecycle:
        preStop: { httpGet: { path: /prestop, port: 9927 } }
      resources: {{ toJson $resources }}
      securityContext: {{ toJson $values.containerSecurityContext }}
      volumeMounts:
        - { name: {{ $values.storage.claimName | quote }}, mountPath: /data/db, subPath: {{ $values.storage.subPath | quote }} }
        - { name: private, mountPath: /private }
        {{- if $tls }}
        - { name: tls, mountPath: /tls }
        {{- end }}
        {{- if $values.mongod.config }}
        - { name: config, mountPath: /config }
        {{- end }}
        {{- range $values.mongod.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
    {{- with $backup }}
    - {{ toJson .container }}
    {{- end }}
    {{- if $hasExporter }}
    - {{- include "mongo.exporter" $root | nindent 6 }}
    {{- end }}
    {{- range $values.extraContainers }}
    - {{ toJson . }}
    {{- end }}
  volumes:
    - { name: private, emptyDir: { medium: Memory } }
    {{- if $auth }}
    - { name: auth, secret: { secretName: {{ include "mongo.authSecret" $root | quote }}, defaultMode: 288 } }
    {{- end }}
    {{- if $tls }}
    - { name: tls, secret: { secretName: {{ include "mongo.tlsSecret" $root | quote }}, defaultMode: 288 } }
    {{- end }}
    {{- if and $hasExporter (include "mongo.usesTls" $root) }}
    - { name: exporter-ca, secret: { secretName: {{ include "mongo.tlsSecret" $root | quote }}, items: [{ key: ca.crt, path: ca.crt }] } }
    {{- end }}
    {{- if $values.mongod.config }}
    - { name: config, configMap: { name: {{ $name }}-config } }
    {{- end }}
    - { name: declared, configMap: { name: {{ $name }}-users } }
    {{- if or $backup $restores }}
    - { name: backup-program, emptyDir: {} }
    {{- end }}
    {{- range concat (($backup | default dict).volumes | default list) ($values.extraVolumes | default list) }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- /* GLIBC_TUNABLES for a container that runs mongod. With the official image's own value, MongoDB 8 does not start on Linux 6.19 or later. */}}
{{- define "mongo.tunables" -}}
{{- $tunables := "glibc.pthread.rseq=1" }}
{{- range .Values.mongod.extraEnv }}
{{- if eq .name "GLIBC_TUNABLES" }}
{{- $tunables = .value | default "" }}
{{- end }}
{{- end }}
{{- $tunables }}
{{- end }}

{{- /* Takes the root, a StatefulSet's name and a size. A StatefulSet that exists keeps its class, whatever the global values say. */}}
{{- define "mongo.claim" -}}
{{- $root := first . }}
{{- $class := ($root.Values.global).storageClass | default ($root.Values.global).defaultStorageClass }}
{{- range and $class (dig "spec" "volumeClaimTemplates" list (lookup "apps/v1" "StatefulSet" $root.Release.Namespace (index . 1))) | default list }}
{{- $class = hasKey .spec "storageClassName" | ternary (.spec.storageClassName | default "-") "" }}
{{- end -}}
accessModes: [ReadWriteOnce]
{{- with $root.Values.storage.className | default $class }}
{{- /* Charts write the empty class, which turns provisioning off, as a dash. */}}
storageClassName: {{ eq . "-" | ternary "" . | quote }}
{{- end }}
resources:
  requests: { storage: {{ last . }} }
{{- end }}

{{- /* Takes the root and a StatefulSet's name. Kubernetes refuses any other size in the template of one that exists. */}}
{{- define "mongo.presentSize" -}}
{{- range dig "spec" "volumeClaimTemplates" list (lookup "apps/v1" "StatefulSet" (first .).Release.Namespace (last .)) }}
{{- .spec.resources.requests.storage }}
{{- end }}
{{- end }}
