{{- $name := include "mongo.name" . }}
{{- $selector := include "mongo.selector" . }}
{{- $auth := .Values.auth.enabled }}
{{- $tls := .Values.tls.enabled }}
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: {{ $name }} }
spec:
  serviceName: {{ $name }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
      {{- if .Values.metrics.enabled }}
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9927" }
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - { maxSkew: 1, topologyKey: {{ . }}, whenUnsatisfiable: ScheduleAnyway, labelSelector: { matchLabels: {{ $selector }} } }
        {{- end }}
      initContainers:
        {{- if or $auth $tls }}
        # mongod wants a keyfile that only it can read, and its key and certificate in one file.
        - name: secrets
          image: {{ .Values.mongod.image | quote }}
          command:
            - sh
            - -ec
            - |
              umask 077
              {{ if $auth }}cat /auth/keyfile >/private/keyfile{{ end }}
              {{ if $tls }}{ cat /tls/tls.key; echo; cat /tls/tls.crt; } >/private/tls.pem{{ end }}
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: private, mountPath: /private }
            {{- include "mongo.secretMounts" . | nindent 12 }}
        {{- end }}
        - name: sidecar
          image: {{ .Values.sidecar.image | quote }}
          restartPolicy: Always
          env:
            - { name: KUBERNETES_CLUSTER_DOMAIN, value: {{ .Values.clusterDomain | quote }} }
            {{- if $auth }}
            - { name: MONGO_SIDECAR_KEYFILE, value: /auth/keyfile }
            - { name: MONGODB_USERNAME_FILE, value: /auth/username }
            - { name: MONGODB_PASSWORD_FILE, value: /auth/password }
            {{- end }}
            {{- if $tls }}
            - { name: MONGO_TLS_CA, value: /tls/ca.crt }
            {{- end }}
            {{- range $setting, $value := .Values.sidecar.env }}
            - { name: {{ $setting | quote }}, value: {{ $value | quote }} }
            {{- end }}
          ports:
            - { name: sidecar, containerPort: 9927 }
          readinessProbe: { httpGet: { path: /readyz, port: 9927 }, periodSeconds: 2, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /healthz, port: 9927 }, periodSeconds: 20, timeoutSeconds: 5 }
          resources: {{ toJson .Values.sidecar.resources }}
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            {{- include "mongo.secretMounts" . | nindent 12 }}
      containers:
        - name: mongod
          image: {{ .Values.mongod.image | quote }}
          command: [mongod]
          args:
            - --replSet={{ .Values.replicaSetName }}
            - --bind_ip_all
            - --nounixsocket
            {{- if $auth }}
            - --keyFile=/private/keyfile
            {{- end }}
            {{- if $tls }}
            - --tlsMode=requireTLS
            - --tlsCertificateKeyFile=/private/tls.pem
            - --tlsCAFile=/tls/ca.crt
            - --tlsAllowConnectionsWithoutCertificates
            {{- end }}
            {{- range .Values.mongod.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - { name: mongodb, containerPort: 27017 }
          lifecycle:
            preStop: { httpGet: { path: /prestop, port: 9927 } }
          resources: {{ toJson .Values.mongod.resources }}
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: data, mountPath: /data/db }
            - { name: private, mountPath: /private }
            {{- if $tls }}
            - { name: tls, mountPath: /tls }
            {{- end }}
      volumes:
        - { name: private, emptyDir: { medium: Memory } }
        {{- if $auth }}
        - { name: auth, secret: { secretName: {{ include "mongo.authSecret" . | quote }}, defaultMode: 288 } }
        {{- end }}
        {{- if $tls }}
        - { name: tls, secret: { secretName: {{ include "mongo.tlsSecret" . | quote }}, defaultMode: 288 } }
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.storage.size }} }
