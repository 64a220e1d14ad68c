apiVersion: v1
kind: Service
metadata: {{ include "mongo.metadata" (dict "root" . "name" (include "mongo.service" .)) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "mongo.selector" . }}
  ports:
    - { name: mongodb, port: 27017 }
{{- if .Values.primaryService.enabled }}
---
apiVersion: v1
kind: Service
metadata: {{ include "mongo.metadata" (dict "root" . "name" (printf "%s-primary" (include "mongo.name" .))) }}
spec:
  selector: {{ merge (dict "mongo-k8s-sidecar/role" "primary") (include "mongo.selector" . | fromYaml) | toJson }}
  ports:
    - { name: mongodb, port: 27017 }
{{- end }}
{{- if and .Values.metrics.enabled .Values.metrics.exporter.enabled }}
---
# A pod's prometheus.io annotations name only one port, which is the sidecar's. So the exporters are scraped through this Service.
apiVersion: v1
kind: Service
metadata: {{ include "mongo.metadata" (dict "root" . "name" (printf "%s-exporter" (include "mongo.name" .)) "annotations" (dict "prometheus.io/scrape" true)) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "mongo.selector" . }}
  ports:
    - { name: exporter, port: 9216, targetPort: exporter }
{{- end }}
{{- $external := .Values.external }}
{{- range $pod, $address := include "mongo.externalAddresses" . | fromJson }}
{{- $port := splitList ":" $address | last | int }}
{{- $annotations := toJson $external.annotations | replace "{pod}" $pod | replace "{ordinal}" (splitList "-" $pod | last) | fromJson }}
---
apiVersion: v1
kind: Service
metadata: {{ include "mongo.metadata" (dict "root" $ "name" (printf "%s-external" $pod) "annotations" $annotations) }}
spec:
  type: {{ $external.type }}
  publishNotReadyAddresses: true
  selector: { statefulset.kubernetes.io/pod-name: {{ $pod }} }
  {{- if eq $external.type "LoadBalancer" }}
  # Keeps the client's own address, which the NetworkPolicy goes by.
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: {{ toJson $external.sourceRanges }}
  {{- end }}
  ports:
    - { name: mongodb, port: {{ $port }}, targetPort: 27017{{ if eq $external.type "NodePort" }}, nodePort: {{ $port }}{{ end }} }
{{- end }}
