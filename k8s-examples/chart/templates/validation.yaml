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
{{- if and $values.restore.snapshots $values.restore.claims }}
{{- fail "Give restore.snapshots or restore.claims, not both." }}
{{- end }}
{{- range $key := list "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
{{- if hasKey $values.podLabels $key }}
{{- fail (printf "podLabels cannot change %s, by which the pods are selected." $key) }}
{{- end }}
{{- end }}
