{{- /* One claim for each source, whatever replicas is: a pod that is added later must start empty, not from an old copy. */}}
{{- if .Release.IsInstall }}
{{- $kind := .Values.restore.snapshots | empty | ternary (dict "kind" "PersistentVolumeClaim") (dict "apiGroup" "snapshot.storage.k8s.io" "kind" "VolumeSnapshot") }}
{{- range $ordinal, $source := .Values.restore.snapshots | default .Values.restore.claims }}
{{- $name := printf "%s-%s-%d" $.Values.storage.claimName (include "mongo.name" $) $ordinal }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{ include "mongo.metadata" (dict "root" $ "name" $name "annotations" (include "mongo.kept" $ | fromYaml)) }}
spec:
  {{- include "mongo.claim" (list $ (include "mongo.name" $) $.Values.storage.size) | nindent 2 }}
  dataSource: {{ merge (dict "name" $source) $kind | toJson }}
{{- end }}
{{- end }}
