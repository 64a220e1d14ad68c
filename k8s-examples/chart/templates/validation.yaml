{{- /* What the schema cannot say. */}}
{{- $values := .Values }}
{{- $name := include "mongo.name" . }}
{{- $slips := list }}
{{- range list "mongo.bitnamiSlips" "mongo.switchSlips" "mongo.structureSlips" "mongo.meaningSlips" "mongo.contradictionSlips" }}
{{- $slips = concat $slips (include . $ | splitList "\n" | compact) }}
{{- end }}
{{- with $slips }}
{{- fail (printf "\n%s" (join "\n" .)) }}
{{- end }}
{{- if and (kindIs "bool" $values.enabled) (not $values.enabled) }}
{{- fail (printf "enabled is false, and the chart is installed all the same. In the parent's Chart.yaml, give this dependency `condition: %s.enabled`." .Chart.Name) }}
{{- end }}
{{- /* Every copy of this chart in a release is given the same .Release, so each notes its name there. */}}
{{- $mark := print "mongo-k8s-sidecar/" $name }}
{{- with get .Release $mark }}
{{- fail (printf "The dependencies %s and %s would both be called %s. Give each its own nameOverride or fullnameOverride. A set that runs under that name already keeps it with nameOverride=%s." . $.Chart.Name $name (include "mongo.alias" $)) }}
{{- end }}
{{- $_ := set .Release $mark .Chart.Name }}
{{- if and $values.auth.users (not $values.auth.enabled) }}
{{- fail "auth.users needs auth.enabled." }}
{{- end }}
{{- if and $values.arbiter.enabled (eq (int $values.replicas) 2) (not (kindIs "bool" $values.arbiter.oneCopyWrites)) }}
{{- fail "Beside an arbiter, a majority write needs both replicas. Set arbiter.oneCopyWrites: false makes such writes wait while one replica is away, and true lets them succeed on one copy, which is lost with its volume. Three replicas without an arbiter need neither." }}
{{- end }}
{{- $secrets := list }}
{{- range include "mongo.users" . | fromJsonArray }}
{{- $secrets = append $secrets (include "mongo.userSecret" (list $ .)) }}
{{- end }}
{{- if ne (len $secrets) (len (uniq $secrets)) }}
{{- fail "Two of auth.users would share a Secret: their names must differ in more than letter case and punctuation." }}
{{- end }}
{{- if and $values.external.enabled (not $values.tls.enabled) }}
{{- fail "Clients from outside need tls.enabled, as well as external.enabled." }}
{{- end }}
{{- $addresses := include "mongo.externalAddresses" . | fromJson | values }}
{{- if ne (len $addresses) (len (uniq $addresses)) }}
{{- fail "external.address must differ for each pod: put {pod} in it." }}
{{- end }}
{{- $ports := list }}
{{- range $addresses }}
{{- $ports = append $ports (splitList ":" . | last) }}
{{- end }}
{{- if and (eq $values.external.type "NodePort") (ne (len $ports) (len (uniq $ports))) }}
{{- fail "With NodePort, each pod needs its own port: put {ordinal} in it. Arbiters, hidden members and the backup member need a LoadBalancer." }}
{{- end }}
{{- if and $addresses (regexMatch "^([0-9.]|{ordinal})+:" $values.external.address) }}
{{- fail "external.address must be a DNS name, since mongod knows a client from outside by the name in its TLS handshake." }}
{{- end }}
{{- if and (not $values.auth.existingSecret) (or $values.auth.username (ne (toJson $values.auth.secretKeys) `{"keyfile":"keyfile","password":"password","username":"username"}`)) }}
{{- fail "auth.username and auth.secretKeys describe auth.existingSecret, which is not set. An application's user goes in auth.users." }}
{{- end }}
{{- if has $values.serviceName (list (print $name "-primary") (print $name "-exporter")) }}
{{- fail "serviceName is that of the primary's or the exporter's Service. Choose another." }}
{{- end }}
{{- range $section, $isUsed := dict "backup" $values.backup.enabled "restore" $values.restore.time }}
{{- $place := get $values $section }}
{{- if and $isUsed (eq (empty $place.claim) (empty $place.s3.url)) }}
{{- fail (printf "Give either %s.claim or %[1]s.s3.url." $section) }}
{{- end }}
{{- end }}
{{- if and $values.restore.time (or $values.restore.snapshots $values.restore.claims) }}
{{- fail "restore.time is for a set without data, so it cannot go with restore.snapshots or restore.claims." }}
{{- end }}
{{- if and $values.restore.time $values.backup.enabled (eq (include "mongo.storeName" $values.restore) (include "mongo.storeName" $values.backup)) }}
{{- fail "The restored set is a new one, and would mix its backups with those that it came from. Give backup another claim or path." }}
{{- end }}
{{- if and $values.restore.snapshots $values.restore.claims }}
{{- fail "Give restore.snapshots or restore.claims, not both." }}
{{- end }}
{{- if and $values.replicas (gt (len ($values.restore.snapshots | default $values.restore.claims | default list)) (int $values.replicas)) }}
{{- fail "restore names more sources than there are replicas, so a pod that is added later would start from an old copy. Name fewer, or none once the set is up." }}
{{- end }}
{{- $isEnforced := or (eq $values.external.type "LoadBalancer") (and (eq $values.external.type "ClusterIP") $values.networkPolicy.enabled) }}
{{- if and $values.external.enabled (not $values.external.sourceRanges) }}
{{- fail "external.enabled needs external.sourceRanges: the addresses that may connect. To let in every address, give [0.0.0.0/0]." }}
{{- end }}
{{- if and $values.external.enabled (not (has "0.0.0.0/0" $values.external.sourceRanges)) (not $isEnforced) }}
{{- fail (printf "Nothing would enforce external.sourceRanges on a %s Service. Use a LoadBalancer, or ClusterIP with networkPolicy.enabled; or give [0.0.0.0/0] and use a firewall." $values.external.type) }}
{{- end }}
{{- $dbPath := include "mongo.dbPath" . }}
{{- $isMounted := hasPrefix "/data/db/" (printf "%s/" $dbPath) }}
{{- range $values.mongod.extraVolumeMounts }}
{{- $isMounted = or $isMounted (hasPrefix (printf "%s/" (clean .mountPath)) (printf "%s/" $dbPath)) }}
{{- end }}
{{- if not $isMounted }}
{{- fail (printf "mongod's data path %s is on no volume, so the data would go with the container. The claim is at /data/db: use storage.subPath for a directory in it." $dbPath) }}
{{- end }}
{{- range $key := list "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
{{- if hasKey $values.podLabels $key }}
{{- fail (printf "podLabels cannot change %s, by which the pods are selected." $key) }}
{{- end }}
{{- end }}
