{{- /* Only at install, and not in the claim template: a pod that is added later must start empty, not from an old copy. */}}
{{- $sources := .Values.restore.snapshots | default .Values.restore.claims }}
{{- if and $sources .Release.IsInstall }}
{{- $kind := .Values.restore.snapshots | empty | ternary (dict "kind" "PersistentVolumeClaim") (dict "apiGroup" "snapshot.storage.k8s.io" "kind" "VolumeSnapshot") }}
{{- range $ordinal := until (int .Values.replicas) }}
{{- $name := printf "%s-%s-%d" $.Values.storage.claimName (include "mongo.name" $) $ordinal }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{ include "mongo.metadata" (dict "root" $ "name" $name "annotations" (dict "helm.sh/resource-policy" "keep")) }}
spec:
  {{- include "mongo.claim" (list $ $.Values.storage.size) | nindent 2 }}
  dataSource: {{ merge (dict "name" (index $sources (mod $ordinal (len $sources)))) $kind | toJson }}
{{- end }}
{{- end }}
