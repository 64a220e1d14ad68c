{{- /* The container of Percona's exporter. It has no probe, since its readiness would count toward the member's. */}}
{{- define "mongo.exporter" -}}
{{- $exporter := .Values.metrics.exporter }}
{{- $usesTls := include "mongo.usesTls" . -}}
name: exporter
image: {{ include "mongo.image" (list . $exporter.image) | quote }}
args: {{ concat (list "--collector.diagnosticdata" "--collector.replicasetstatus" "--compatible-mode") ($exporter.extraArgs | default list) | toJson }}
env:
  - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
  # The pod's own full name is in its hosts file, and in the certificate.
  - name: MONGODB_URI
    value: mongodb://$(POD_NAME).{{ include "mongo.service" . }}.{{ include "mongo.domain" . }}:27017/admin?directConnection=true{{ if $usesTls }}&tls=true&tlsCAFile=/tls/ca.crt{{ end }}
  {{- if .Values.auth.enabled }}
  {{- $secret := include "mongo.userSecret" (list . (dict "name" "sidecar-exporter")) }}
  - { name: MONGODB_USER, valueFrom: { secretKeyRef: { name: {{ $secret }}, key: username } } }
  - { name: MONGODB_PASSWORD, valueFrom: { secretKeyRef: { name: {{ $secret }}, key: password } } }
  {{- end }}
ports:
  - { name: exporter, containerPort: 9216 }
resources: {{ include "mongo.resources" $exporter.resources }}
securityContext: {{ include "mongo.sidecarSecurity" . }}
{{- if $usesTls }}
volumeMounts:
  - { name: exporter-ca, mountPath: /tls }
{{- end }}
{{- end }}
