{{- /* What tells apart the copies of this chart that one release holds under different aliases. */}}

{{- /* Takes the root and an alias, and gives the StatefulSet's name. */}}
{{- define "mongo.nameUnder" -}}
{{- $release := (first .).Release.Name }}
{{- $name := and (eq (last .) "mongo") (contains "mongo" $release) | ternary $release (printf "%s-%s" $release (last .)) }}
{{- (first .).Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- /*
nameOverride, or else the chart's alias. Earlier versions of the chart ignored the alias, and neither a StatefulSet's name nor its selector
can change, so a set that they made stays "mongo". Where Helm cannot look that up, the Secrets Job finds the set's claims and stops the release.
The answer is kept in the root, since nearly every template asks for it.
*/}}
{{- define "mongo.alias" -}}
{{- if not (hasKey . "mongoAlias") }}
{{- $alias := .Values.nameOverride | default (lower .Chart.Name | replace "_" "-") }}
{{- if and (not .Values.nameOverride) (ne $alias "mongo") }}
{{- $running := dict }}
{{- range list $alias "mongo" }}
{{- $running = or $running (lookup "apps/v1" "StatefulSet" $.Release.Namespace (include "mongo.nameUnder" (list $ .))) }}
{{- end }}
{{- $selector := dig "spec" "selector" "matchLabels" dict $running }}
{{- if and (eq (get $selector "app.kubernetes.io/name") "mongo") (eq (get $selector "app.kubernetes.io/instance") .Release.Name) }}
{{- $alias = "mongo" }}
{{- end }}
{{- end }}
{{- $_ := set . "mongoAlias" $alias }}
{{- end }}
{{- .mongoAlias }}
{{- end }}

{{- /* The label app.kubernetes.io/instance, which is in every selector. No release's name has an underscore, so no other release has this value. */}}
{{- define "mongo.instance" -}}
{{- $alias := include "mongo.alias" . }}
{{- eq $alias "mongo" | ternary .Release.Name (printf "%s_%s" .Release.Name $alias) }}
{{- end }}
