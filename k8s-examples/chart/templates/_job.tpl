{{- /*
A hook that runs the sidecar's image. Takes a dict of root, suffix, label, account, annotations, container and spec.
It is also an ordinary Job, for a render that is simply applied. A Job cannot be changed, so its name follows its contents.
*/}}
{{- define "mongo.job" -}}
{{- $spec := include "mongo.jobSpec" . }}
{{- $name := printf "%s-%s-%s" (include "mongo.name" .root | trunc 44 | trimSuffix "-") .suffix (sha256sum $spec | trunc 8) }}
{{- $annotations := merge .annotations (dict "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" "helm.sh/hook-output-log-policy" "hook-failed") -}}
apiVersion: batch/v1
kind: Job
metadata: {{ include "mongo.metadata" (dict "root" .root "name" $name "labels" (dict "app.kubernetes.io/name" .label) "annotations" $annotations) }}
spec:
  {{- $spec | nindent 2 }}
{{- end }}

{{- define "mongo.jobSpec" -}}
{{- $values := .root.Values }}
{{- /* A mesh's proxy would keep the pod from ending. */}}
{{- $labels := dict "app.kubernetes.io/name" .label "app.kubernetes.io/instance" .root.Release.Name "sidecar.istio.io/inject" "false" }}
{{- $annotations := dict "linkerd.io/inject" "disabled" }}
{{- $container := dict "name" .suffix "image" $values.sidecar.image "resources" $values.sidecar.resources "terminationMessagePolicy" "FallbackToLogsOnError" -}}
{{ toYaml .spec }}
# Once it is gone, applying the same render runs it again.
ttlSecondsAfterFinished: 120
template:
  metadata:
    labels: {{ include "mongo.texts" (list $labels $values.commonLabels) }}
    annotations: {{ include "mongo.texts" (list $annotations $values.commonAnnotations) }}
  spec:
    serviceAccountName: {{ .account }}
    {{- include "mongo.podBasics" .root | nindent 4 }}
    restartPolicy: Never
    containers:
      - {{ merge (dict "securityContext" (include "mongo.sidecarSecurity" .root | fromJson)) .container $container | toJson }}
{{- end }}
