{{- range $name, $group := include "mongo.groups" . | fromYaml }}
{{- /* The main selector takes in the other StatefulSets' pods too, and so finds the whole set. */}}
{{- $labels := include "mongo.selector" $ | fromYaml }}
{{- if ne $group.kind "main" }}
{{- $_ := set $labels "app.kubernetes.io/component" $group.kind }}
{{- end }}
{{- $size := eq $group.kind "arbiter" | ternary $.Values.arbiter.storageSize $.Values.storage.size }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{ include "mongo.metadata" (dict "root" $ "name" $name "annotations" (dict "mongo-k8s-sidecar/storage-size" $size)) }}
spec:
  serviceName: {{ include "mongo.service" $ | quote }}
  replicas: {{ $group.replicas }}
  podManagementPolicy: Parallel
  {{- /* Stopping the set is no reason to delete its data. */}}
  persistentVolumeClaimRetentionPolicy: {{ merge ($.Values.replicas | empty | ternary (dict "whenScaled" "Retain") dict) $.Values.storage.retention | toJson }}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    {{- include "mongo.pod" (dict "root" $ "kind" $group.kind "labels" $labels) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: { name: {{ $.Values.storage.claimName | quote }} }
      spec:
        {{- include "mongo.claim" (list $ $name (include "mongo.presentSize" (list $ $name) | default $size)) | nindent 8 }}
{{- end }}
