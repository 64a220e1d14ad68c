{{- $name := include "mongo.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: { name: {{ $name }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: {{ $name }} }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [list, watch] }
  - { apiGroups: [""], resources: [events], verbs: [create, list] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get] }
  {{- if .Values.primaryService.enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
    resourceNames: [{{ range until 50 }}{{ $name }}-{{ . }}, {{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $name }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }} }
