{{- /* What the schema cannot say. */}}
{{- $values := .Values }}
{{- if and $values.auth.users (not $values.auth.enabled) }}
{{- fail "auth.users needs auth.enabled." }}
{{- end }}
{{- $secrets := list }}
{{- range $values.auth.users }}
{{- $secrets = append $secrets (include "mongo.userSecret" (list $ .)) }}
{{- end }}
{{- if ne (len $secrets) (len (uniq $secrets)) }}
{{- fail "Two of auth.users would share a Secret: their names must differ in more than letter case and punctuation." }}
{{- end }}
{{- if and (or $values.external.enabled $values.tls.issuerRef) (not $values.tls.enabled) }}
{{- fail "external.enabled and tls.issuerRef need tls.enabled." }}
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
{{- fail "With NodePort, each pod needs its own port: put {ordinal} in it. Arbiters and hidden members need a LoadBalancer." }}
{{- end }}
{{- if and $addresses (regexMatch "^([0-9.]|{ordinal})+:" $values.external.address) }}
{{- fail "external.address must be a DNS name, since mongod knows a client from outside by the name in its TLS handshake." }}
{{- end }}
{{- /* Old and new pods could not talk to each other, and the rollout would stop halfway. */}}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace (include "mongo.name" .) }}
{{- if and $values.replicas (dig "status" "readyReplicas" 0 $running | int | lt 1) }}
{{- $args := (first $running.spec.template.spec.containers).args | join " " }}
{{- if or (and $values.tls.enabled (not (contains "--tls" $args))) (and $values.auth.enabled (not (contains "--keyFile" $args))) }}
{{- fail "TLS and login cannot be turned on in a rollout. Upgrade with replicas=0 first." }}
{{- end }}
{{- end }}
{{- if and $values.restore.snapshots $values.restore.claims }}
{{- fail "Give restore.snapshots or restore.claims, not both." }}
{{- end }}
{{- if and $values.replicas (gt (len ($values.restore.snapshots | default $values.restore.claims | default list)) (int $values.replicas)) }}
{{- fail "restore names more sources than there are replicas, so a pod that is added later would start from an old copy. Name fewer, or none once the set is up." }}
{{- end }}
{{- $isEnforced := or (eq $values.external.type "LoadBalancer") (and (eq $values.external.type "ClusterIP") $values.networkPolicy.enabled) }}
{{- if and $values.external.enabled $values.external.sourceRanges (not $isEnforced) }}
{{- fail (printf "Nothing would enforce external.sourceRanges on a %s Service. Use a LoadBalancer, or ClusterIP with networkPolicy.enabled; or remove the ranges and use a firewall." $values.external.type) }}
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
