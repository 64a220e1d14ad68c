apiVersion: v1
kind: Service
metadata: { name: mongo }
spec:
  clusterIP: None
  # Members must find each other before they are Ready, and while they hand over.
  publishNotReadyAddresses: true
  selector: { app: mongo }
  ports:
    - { name: mongodb, port: 27017 }
---
# Follows the primary, for clients that connect with directConnection=true.
apiVersion: v1
kind: Service
metadata: { name: mongo-primary }
spec:
  selector: { app: mongo, mongo-k8s-sidecar/role: primary }
  ports:
    - { name: mongodb, port: 27017 }
