{{- with and .Values.tls.enabled .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ include "mongo.metadata" (dict "root" $) }}
spec:
  secretName: {{ include "mongo.tlsSecret" $ | quote }}
  issuerRef: {{ toJson . }}
  commonName: {{ include "mongo.name" $ }}
  dnsNames: {{ include "mongo.certificateNames" $ | splitList "," | toJson }}
  # A member shows the same certificate when it connects to another.
  usages: [digital signature, key encipherment, server auth, client auth]
  additionalOutputFormats: [{ type: CombinedPEM }]
{{- end }}
