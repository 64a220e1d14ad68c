{{- /* What was generated once is looked up again, so that an upgrade does not lock the members out. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" }}
{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}
{{- $name := include "mongo.authSecret" . }}
apiVersion: v1
kind: Secret
metadata: {{ include "mongo.metadata" (dict "root" . "name" $name "annotations" $keep) }}
{{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
data: {{ toJson . }}
{{- else }}
data:
  username: {{ b64enc "admin" }}
  password: {{ randAlphaNum 32 | b64enc }}
  keyfile: {{ randAlphaNum 756 | b64enc }}
{{- end }}
{{- end }}

{{- $tls := dict }}
{{- if .Values.tls.enabled }}
{{- $found := lookup "v1" "Secret" .Release.Namespace (include "mongo.tlsSecret" .) }}
{{- $tls = $found.data | default dict }}
{{- if not (or .Values.tls.existingSecret .Values.tls.issuerRef) }}
{{- $caName := printf "%s-ca" (include "mongo.name" .) }}
{{- $caData := (lookup "v1" "Secret" .Release.Namespace $caName).data }}
{{- $names := include "mongo.certificateNames" . }}
{{- $signedFor := dig "metadata" "annotations" "mongo-k8s-sidecar/names" (splitList "," $names | chunk 2 | first | join ",") $found }}
{{- if not $tls }}
{{- $made := genCA "mongo-ca" 3650 }}
{{- $caData = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- if or (not $tls) (ne $signedFor $names) }}
{{- if not $caData }}
{{- fail "The generated certificate lacks the external names, and its CA's key was not kept. Upgrade with replicas=0, delete the TLS Secret, and upgrade again." }}
{{- end }}
{{- $ca := buildCustomCert (get $caData "tls.crt") (get $caData "tls.key") }}
{{- $cert := genSignedCert (include "mongo.name" .) nil (splitList "," $names | toJson | fromJsonArray) 3650 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- end }}
{{- $_ := set $tls "tls-combined.pem" (printf "%s\n%s" (get $tls "tls.key" | b64dec) (get $tls "tls.crt" | b64dec) | b64enc) }}
---
apiVersion: v1
kind: Secret
metadata: {{ include "mongo.metadata" (dict "root" . "name" (include "mongo.tlsSecret" .) "annotations" (dict "mongo-k8s-sidecar/names" $names)) }}
data: {{ toJson $tls }}
{{- with $caData }}
---
apiVersion: v1
kind: Secret
metadata: {{ include "mongo.metadata" (dict "root" $ "name" $caName) }}
data: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- range $user := .Values.auth.users }}
{{- $name := include "mongo.userSecret" (list $ $user) }}
{{- $password := dig "data" "password" "" (lookup "v1" "Secret" $.Release.Namespace ($user.existingSecret | default $name)) | b64dec }}
{{- $password = regexReplaceAll "[\r\n]\\s*$" $password "" | default ($user.existingSecret | empty | ternary (randAlphaNum 32) "") }}
{{- /* Without the cluster, the password of an existing Secret is not known, and the login is left out. */}}
{{- $login := $password | empty | ternary "" (printf "%s:%s@" (urlquery $user.name) (urlquery $password) | replace "+" "%20") }}
{{- $target := dict "root" $ "database" ($user.database | default "admin") }}
---
apiVersion: v1
kind: Secret
metadata: {{ include "mongo.metadata" (dict "root" $ "name" $name) }}
data:
  username: {{ b64enc $user.name | quote }}
  {{- with $password }}
  password: {{ b64enc . | quote }}
  {{- end }}
  uri: {{ printf "mongodb://%s%s" $login (include "mongo.address" $target) | b64enc }}
  {{- if $.Values.external.enabled }}
  external-uri: {{ printf "mongodb://%s%s" $login (include "mongo.address" (set $target "outside" true)) | b64enc }}
  {{- end }}
  {{- with get $tls "ca.crt" }}
  ca.crt: {{ . }}
  {{- end }}
{{- end }}
