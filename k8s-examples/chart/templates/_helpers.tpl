{{- define "mongo.name" -}}
{{ contains "mongo" .Release.Name | ternary .Release.Name (printf "%s-mongo" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "mongo.selector" -}}
{ app.kubernetes.io/name: mongo, app.kubernetes.io/instance: {{ .Release.Name | quote }} }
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

{{- define "mongo.secretMounts" -}}
{{- if .Values.auth.enabled }}
- { name: auth, mountPath: /auth }
{{- end }}
{{- if .Values.tls.enabled }}
- { name: tls, mountPath: /tls }
{{- end }}
{{- end }}
