{{- /* The chart renders no Secret. This Job makes what is missing, and never replaces a key, a password or a CA. */}}
{{- $values := .Values }}
{{- $name := include "mongo.name" . }}
{{- $account := printf "%s-secrets" $name }}
{{- $caSecret := printf "%s-ca" $name }}
{{- $claimPrefix := printf "%s-%s" $values.storage.claimName $name }}
{{- $earlier := list (printf "%s-auth" $name) (printf "%s-tls" $name) $caSecret }}
{{- $given := list }}

{{- $users := list }}
{{- range include "mongo.users" . | fromJsonArray }}
{{- $target := dict "root" $ "database" (.database | default "admin") }}
{{- $user := dict "name" .name "secret" (include "mongo.userSecret" (list $ .)) "address" (include "mongo.address" $target) }}
{{- if $values.external.enabled }}
{{- $_ := set $user "externalAddress" (include "mongo.address" (set $target "outside" true)) }}
{{- end }}
{{- with .existingSecret }}
{{- $_ := set $user "existingSecret" . }}
{{- $given = append $given . }}
{{- end }}
{{- with .passwordKey }}
{{- $_ := set $user "passwordKey" . }}
{{- end }}
{{- $users = append $users $user }}
{{- $earlier = append $earlier $user.secret }}
{{- end }}
{{- /* Helm would delete the Secret of a user who leaves the list in the very upgrade from a release that rendered it. Without a cluster, no password was kept there. */}}
{{- range (dig "data" "users.yaml" "" (lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-users" $name)) | fromYaml).users }}
{{- $earlier = append $earlier (include "mongo.userSecret" (list $ .)) | uniq }}
{{- end }}

{{- $labels := include "mongo.texts" (list (include "mongo.selector" . | fromYaml) $values.commonLabels) | fromJson }}
{{- $annotations := include "mongo.texts" (list $values.commonAnnotations) | fromJson }}
{{- $wanted := dict "release" .Release.Name "labels" $labels "annotations" $annotations "earlier" $earlier "claimPrefix" $claimPrefix "users" $users }}
{{- if and (not $values.nameOverride) (ne (include "mongo.alias" .) "mongo") }}
{{- $former := printf "%s-%s" $values.storage.claimName (include "mongo.nameUnder" (list . "mongo")) }}
{{- $_ := set $wanted "alias" (dict "name" (include "mongo.alias" .) "formerClaimPrefix" $former) }}
{{- end }}
{{- if and $values.auth.enabled (not $values.auth.existingSecret) }}
{{- $_ := set $wanted "authSecret" (include "mongo.authSecret" .) }}
{{- end }}
{{- if $values.tls.enabled }}
{{- if not (or $values.tls.existingSecret $values.tls.issuerRef) }}
{{- $_ := set $wanted "certificate" (dict "caSecret" $caSecret "commonName" $name "names" (include "mongo.certificateNames" . | splitList ",")) }}
{{- end }}
{{- if or $users $wanted.certificate }}
{{- $_ := set $wanted "tlsSecret" (include "mongo.tlsSecret" .) }}
{{- $given = append $given $wanted.tlsSecret }}
{{- end }}
{{- end }}

{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade,pre-rollback" }}
{{- $before := merge (dict "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") $hook }}
{{- $metadata := include "mongo.metadata" (dict "root" . "name" $account "annotations" $before) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $metadata }}
rules:
  # Kubernetes cannot limit create by name.
  - { apiGroups: [""], resources: [secrets], verbs: [create] }
  - { apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: {{ concat $earlier $given | uniq | toJson }} }
  - { apiGroups: [""], resources: [secrets], verbs: [patch], resourceNames: {{ toJson $earlier }} }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch], resourceNames: [{{ include "mongo.everyOrdinal" $claimPrefix }}] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }} }
subjects:
  - { kind: ServiceAccount, name: {{ $account }} }
---
{{- /* The kubelet would expand $(NAME) and $$ in a user's name. */}}
{{- $container := dict "command" (list "mongo-k8s-secrets") "args" (list (toJson $wanted | replace "$" `\u0024`)) }}
{{ include "mongo.hookJob" (dict "root" . "suffix" "secrets" "label" "mongo-secrets" "account" $account "annotations" $hook "container" $container "spec" (dict "backoffLimit" 3 "activeDeadlineSeconds" (include "mongo.hookDeadline" . | int))) }}
