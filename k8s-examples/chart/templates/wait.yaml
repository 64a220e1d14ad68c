{{- /* One pod serves as `helm test`, and another keeps `helm install` from returning early. */}}
{{- $hooks := dict "test" "test" }}
{{- if and .Values.waitForSet .Values.replicas }}
{{- $_ := set $hooks "wait" "post-install" }}
{{- end }}
{{- range $suffix, $hook := $hooks }}
{{- $labels := dict "app.kubernetes.io/name" "mongo-status" }}
{{- $annotations := dict "helm.sh/hook" $hook "helm.sh/hook-delete-policy" (eq $hook "test" | ternary "before-hook-creation" "before-hook-creation,hook-succeeded") }}
---
apiVersion: v1
kind: Pod
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (printf "%s-%s" (include "mongo.name" $) $suffix) "labels" $labels "annotations" $annotations) }}
spec:
  {{- include "mongo.podBasics" $ | nindent 2 }}
  restartPolicy: Never
  {{- if eq $hook "test" }}
  activeDeadlineSeconds: 60
  {{- end }}
  containers:
    - name: status
      image: {{ $.Values.sidecar.image | quote }}
      # With fewer than three members that hold data, a majority write needs each of them.
      args: [status, {{ printf "--selector=%s" (include "mongo.selectorText" $) | quote }}, --until-survives={{ ge (int $.Values.replicas) 3 | ternary 1 0 }}]
      resources: {{ toJson $.Values.sidecar.resources }}
      securityContext: {{ include "mongo.sidecarSecurity" $ }}
{{- end }}
