# Prometheus rules for a namespace that holds one set. With several, add the label that tells them apart to each `by`.
groups:
  - name: mongo-k8s-sidecar
    rules:
      - alert: MongoNoPrimary
        expr: max by (namespace) (mongo_sidecar_is_primary) == 0 or absent(mongo_sidecar_is_primary)
        for: 1m
        labels: { severity: critical }
        annotations:
          { summary: "The replica set has no primary, or no sidecar reports. Run `mongo-k8s-sidecar status`." }
      - alert: MongoZeroTolerance
        expr: max by (namespace) (mongo_sidecar_tolerance and mongo_sidecar_is_primary == 1) == 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "One more failure would stop elections or majority writes." }
      - alert: MongoPodStuck
        expr: max by (namespace) (mongo_sidecar_problems) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A pod is not a healthy member. `mongo-k8s-sidecar status` gives the cause." }
      - alert: MongoForcedReconfiguration
        # The second term catches a force made before a new pod's first scrape.
        expr: >-
          increase(mongo_sidecar_forced_reconfigurations_total[15m]) > 0
          or (mongo_sidecar_forced_reconfigurations_total > 0 unless mongo_sidecar_forced_reconfigurations_total offset 15m)
        labels: { severity: warning }
        annotations: { summary: "A sidecar forced a reconfiguration. Its log says why." }
      - alert: MongoCertificateExpiring
        expr: min by (namespace) (mongo_sidecar_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A certificate that mongod serves expires within 14 days. Renew its Secret." }
