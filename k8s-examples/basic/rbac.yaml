apiVersion: v1
kind: ServiceAccount
metadata: { name: mongo }
---
# Only `list` on pods is required. docs/deploying.md says what each of the others adds.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: mongo }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [list, watch] }
  - { apiGroups: [""], resources: [events], verbs: [create, list] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get] }
  # For the role label. Patching a pod can change its image, so the pods are named: extend the list past nine replicas.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
    resourceNames: [mongo-0, mongo-1, mongo-2, mongo-3, mongo-4, mongo-5, mongo-6, mongo-7, mongo-8]
  # For the mark on a volume that `recover` has given up. Extend this list too.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch]
    resourceNames:
      [
        data-mongo-0,
        data-mongo-1,
        data-mongo-2,
        data-mongo-3,
        data-mongo-4,
        data-mongo-5,
        data-mongo-6,
        data-mongo-7,
        data-mongo-8,
      ]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: mongo }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: mongo }
subjects:
  - { kind: ServiceAccount, name: mongo }
