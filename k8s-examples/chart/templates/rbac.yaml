{{- $name := include "mongo.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ include "mongo.metadata" (dict "root" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ include "mongo.metadata" (dict "root" .) }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [list, watch] }
  - { apiGroups: [""], resources: [events], verbs: [create, list] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get] }
  # For the mark on a volume that `recover` has given up.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch]
    resourceNames: [{{ range $set, $_ := include "mongo.groups" . | fromYaml }}{{ include "mongo.everyOrdinal" (printf "%s-%s" $.Values.storage.claimName $set) }}{{ end }}]
  {{- with include "mongo.users" . | fromJsonArray }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    resourceNames: [{{ range . }}{{ .existingSecret | default (include "mongo.userSecret" (list $ .)) | quote }}, {{ end }}]
  # For the password in each user's connection strings.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, patch]
    resourceNames: [{{ range . }}{{ include "mongo.userSecret" (list $ .) | quote }}, {{ end }}]
  {{- end }}
  {{- if .Values.primaryService.enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
    resourceNames: [{{ range $set, $_ := include "mongo.groups" . | fromYaml }}{{ include "mongo.everyOrdinal" $set }}{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ include "mongo.metadata" (dict "root" .) }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }} }
  {{- with and .Values.backup.enabled .Values.backup.serviceAccountName }}
  - { kind: ServiceAccount, name: {{ quote . }} }
  {{- end }}
