{{- $metadata := dict "root" . "labels" .Values.metrics.labels }}
{{- /* The alerts and the dashboard name bare metrics. Each is narrowed to this release's pods. */}}
{{- $pods := include "mongo.groups" . | fromYaml | keys | sortAlpha | join "|" }}
{{- $narrowed := printf `${1}{namespace="%s",pod=~"(%s)-[0-9]+"${2}}` .Release.Namespace $pods }}
{{- $metric := `(mongo_sidecar_[a-z_]+)(?:\{(,[^}]*)\})?` }}
{{- if .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ include "mongo.metadata" $metadata }}
spec:
  selector:
    matchLabels: {{ include "mongo.selector" . }}
  podMetricsEndpoints:
    - { port: sidecar }
    {{- if .Values.backup.enabled }}
    - { port: backup }
    {{- end }}
    {{- if .Values.metrics.exporter.enabled }}
    - { port: exporter }
    {{- end }}
{{- end }}

{{- if .Values.metrics.prometheusRule }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range (first $alerts.groups).rules }}
{{- if and $.Values.backup.enabled (eq .alert "MongoBackupStale") }}
{{- $_ := set . "expr" (print .expr " or absent(mongo_sidecar_backup_slice_age_seconds)") }}
{{- end }}
{{- $_ := set . "expr" (regexReplaceAll $metric (replace "{" "{," .expr) $narrowed) }}
{{- $_ = set .labels "set" (include "mongo.name" $) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ include "mongo.metadata" $metadata }}
spec: {{ toJson $alerts }}
{{- end }}

{{- if .Values.metrics.dashboard }}
{{- $id := printf "%s-%s" .Release.Namespace (include "mongo.name" .) }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "files/panels.yaml" | fromYamlArray }}
{{- $target := dict "refId" "A" "expr" (regexReplaceAll $metric (replace "{" "{," .expr) $narrowed) "legendFormat" .legend }}
{{- $place := dict "w" 8 "h" 7 "x" (mod $index 3 | mul 8) "y" (div $index 3 | mul 7) }}
{{- $panels = append $panels (dict "id" (add1 $index) "type" "timeseries" "title" .title "datasource" $source "gridPos" $place "targets" (list $target) "fieldConfig" (dict "defaults" (dict "unit" (.unit | default "none")))) }}
{{- end }}
{{- $variables := dict "list" (list (dict "name" "source" "type" "datasource" "query" "prometheus")) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "mongo.metadata" (dict "root" . "name" (printf "%s-dashboard" (include "mongo.name" .)) "labels" (merge (dict "grafana_dashboard" "1") .Values.metrics.labels)) }}
data:
  {{ $id }}.json: {{ dict "uid" (sha256sum $id | trunc 40) "title" (printf "MongoDB: %s" $id) "schemaVersion" 39 "refresh" "30s" "templating" $variables "panels" $panels | toJson | quote }}
{{- end }}
