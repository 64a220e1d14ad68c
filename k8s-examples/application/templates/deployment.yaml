{{- $labels := dict "app.kubernetes.io/name" .Chart.Name "app.kubernetes.io/instance" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ .Release.Name | quote }}, labels: {{ toJson $labels }} }
spec:
  selector: { matchLabels: {{ toJson $labels }} }
  template:
    metadata: { labels: {{ toJson $labels }} }
    spec:
      securityContext: { runAsNonRoot: true, runAsUser: 999, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: application
          image: {{ .Values.image | quote }}
          command: {{ toJson .Values.command }}
          readinessProbe: {{ toJson .Values.readinessProbe }}
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          env:
            - { name: HOME, value: /tmp }
            {{- /* .Subcharts holds each dependency that is enabled, under its alias. */}}
            {{- range $alias, $database := .Subcharts }}
            - name: {{ upper $alias }}_URI
              valueFrom:
                secretKeyRef: { name: {{ include "mongo.userSecretName" (list $database $.Values.user) }}, key: uri }
            # For an application that builds its own connection string.
            - { name: {{ upper $alias }}_HOSTS, value: {{ include "mongo.hosts" $database | quote }} }
            {{- end }}
