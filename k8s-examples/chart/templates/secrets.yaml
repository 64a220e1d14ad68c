{{- /* What was generated once is looked up again, so that an upgrade does not lock the members out. */}}
{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}
{{- $name := include "mongo.authSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  annotations: { helm.sh/resource-policy: keep }
{{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
data: {{ toJson . }}
{{- else }}
data:
  username: {{ b64enc "admin" }}
  password: {{ randAlphaNum 32 | b64enc }}
  keyfile: {{ randAlphaNum 756 | b64enc }}
{{- end }}
{{- end }}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $name := include "mongo.tlsSecret" . }}
---
apiVersion: v1
kind: Secret
metadata: { name: {{ $name }} }
{{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
data: {{ toJson . }}
{{- else }}
{{- $set := include "mongo.name" $ }}
{{- $domain := include "mongo.domain" $ }}
{{- $ca := genCA "mongo-ca" 3650 }}
{{- $cert := genSignedCert $set nil (list (printf "*.%s.%s" $set $domain) (printf "%s-primary.%s" $set $domain)) 3650 $ca }}
data:
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ b64enc $cert.Cert }}
  tls.key: {{ b64enc $cert.Key }}
{{- end }}
{{- end }}
