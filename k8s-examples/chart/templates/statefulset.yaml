{{- range $name, $group := include "mongo.groups" . | fromYaml }}
{{- /* The main selector takes in the other StatefulSets' pods too, and so finds the whole set. */}}
{{- $labels := include "mongo.selector" $ | fromYaml }}
{{- if ne $group.kind "main" }}
{{- $_ := set $labels "app.kubernetes.io/component" $group.kind }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{ include "mongo.metadata" (dict "root" $ "name" $name) }}
spec:
  serviceName: {{ include "mongo.name" $ }}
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
        {{- include "mongo.claim" (list $ (eq $group.kind "arbiter" | ternary $.Values.arbiter.storageSize $.Values.storage.size)) | nindent 8 }}
{{- end }}
