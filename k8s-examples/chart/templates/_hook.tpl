{{- /*
Hooks, by default with the sidecar's image. Each takes a dict of root, suffix, label, account, annotations, container and spec, and any pod spec.
They are also ordinary objects, for a render that is simply applied. They cannot be changed, so their names follow their contents.
*/}}
{{- define "mongo.hookJob" -}}
{{- $pod := include "mongo.hookTemplate" . | fromYaml }}
{{- /* Once it is gone, applying the same render runs it again. */}}
{{- $spec := mergeOverwrite (dict "template" $pod "ttlSecondsAfterFinished" 120) .spec }}
{{- $annotations := merge (dict "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" "helm.sh/hook-output-log-policy" "hook-failed") .annotations -}}
apiVersion: batch/v1
kind: Job
metadata: {{ include "mongo.metadata" (dict "root" .root "name" (include "mongo.hookName" (list . $spec)) "labels" (dict "app.kubernetes.io/name" .label) "annotations" $annotations) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}

{{- define "mongo.hookPod" -}}
{{- $pod := include "mongo.hookTemplate" . | fromYaml }}
{{- $spec := merge $pod.spec .spec }}
{{- /* Kubernetes would add these to the list, and then refuse a second apply for removing them. */}}
{{- range $taint := and $spec.tolerations (list "not-ready" "unreachable") | default list }}
{{- $_ := set $spec "tolerations" (append $spec.tolerations (dict "key" (print "node.kubernetes.io/" $taint) "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 300)) }}
{{- end -}}
apiVersion: v1
kind: Pod
metadata: {{ include "mongo.metadata" (dict "root" .root "name" (include "mongo.hookName" (list . $spec)) "labels" $pod.metadata.labels "annotations" (merge $pod.metadata.annotations .annotations)) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}

{{- /* Not empty if the values fill the set from a backup, snapshots or claims. */}}
{{- define "mongo.isRestore" -}}
{{ if or .Values.restore.time .Values.restore.snapshots .Values.restore.claims }}true{{ end }}
{{- end }}

{{- /* The seconds after which a hook's Job fails. In a restore, the set is healthy only once every member has a copy of the data. */}}
{{- define "mongo.hookDeadline" -}}
{{ .Values.hookDeadlineSeconds | default (include "mongo.isRestore" . | empty | ternary 900 86400) | int }}
{{- end }}

{{- /* Takes a hook and its spec. */}}
{{- define "mongo.hookName" -}}
{{ include "mongo.name" (first .).root | trunc 44 | trimSuffix "-" }}-{{ (first .).suffix }}-{{ last . | toJson | sha256sum | trunc 8 }}
{{- end }}

{{- define "mongo.hookTemplate" -}}
{{- $values := .root.Values }}
{{- /* A mesh's proxy would keep the pod from ending. */}}
{{- $labels := dict "app.kubernetes.io/name" .label "app.kubernetes.io/instance" (include "mongo.instance" .root) "sidecar.istio.io/inject" "false" }}
{{- $annotations := dict "linkerd.io/inject" "disabled" }}
{{- $container := dict "name" .suffix "image" (include "mongo.image" (list .root $values.sidecar.image)) "resources" $values.sidecar.resources "terminationMessagePolicy" "FallbackToLogsOnError" -}}
metadata:
  labels: {{ include "mongo.texts" (list $labels $values.commonLabels) }}
  annotations: {{ include "mongo.texts" (list $annotations $values.commonAnnotations) }}
spec:
  serviceAccountName: {{ quote .account }}
  {{- include "mongo.podBasics" .root | nindent 2 }}
  restartPolicy: Never
  {{- with .pod }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  containers:
    - {{ merge (dict "securityContext" (include "mongo.sidecarSecurity" .root | fromJson)) .container (.container.resources | empty | ternary $container (omit $container "resources")) | toJson }}
{{- end }}
