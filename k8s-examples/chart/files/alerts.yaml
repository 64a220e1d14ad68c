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
      - alert: MongoNodeLossStopsSet
        # Voters that are all on one node raise no alert: the cluster may have no other.
        expr: >-
          max by (namespace) (mongo_sidecar_tolerance_after_node_loss < 0 and mongo_sidecar_tolerance > 0
          and mongo_sidecar_is_primary == 1 unless mongo_sidecar_voter_nodes == 1)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The loss of one node would stop the set. Spread the voters over three nodes."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoZoneLossStopsSet
        # Voters that are all in one zone raise no alert: the cluster may have no other.
        expr: >-
          max by (namespace) (mongo_sidecar_tolerance_after_zone_loss < 0 and mongo_sidecar_tolerance > 0
          and mongo_sidecar_is_primary == 1 unless mongo_sidecar_voter_zones == 1)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The loss of one zone would stop the set. Spread the voters over three zones."
          runbook: docs/troubleshooting.md#alerts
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
      - alert: MongoFailover
        expr: time() - max by (namespace) (mongo_sidecar_history_timestamp_seconds{kind="failover"}) < 900
        labels: { severity: warning }
        annotations:
          summary: "The set lost its primary in the last 15 minutes. `mongo-k8s-sidecar history` gives the cause and the pause."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoRollback
        expr: time() - max by (namespace) (mongo_sidecar_history_timestamp_seconds{kind="rollback"}) < 3600
        labels: { severity: critical }
        annotations:
          summary: "A member rolled back writes in the last hour. `mongo-k8s-sidecar history` says where the documents are."
          runbook: docs/runbooks.md#save-rolled-back-writes
      - alert: MongoRestartLoop
        expr: max by (namespace, pod) (resets(mongo_sidecar_mongod_uptime_seconds[30m])) >= 3
        labels: { severity: warning }
        annotations:
          summary: "A mongod has restarted three times in 30 minutes."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoReplicationLag
        # The backup member lags for as long as a base takes.
        expr: max by (namespace, member) (mongo_sidecar_member_lag_seconds{member!~".*-backup-0"} - mongo_sidecar_member_delay_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A member is more than a minute behind the primary, beyond its declared delay."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoOplogWindowShort
        # An oplog that is not full has dropped nothing, however short it is.
        expr: min by (namespace) (mongo_sidecar_oplog_window_seconds and mongo_sidecar_oplog_used_ratio > 0.9) < 6 * 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The oplog reaches back less than 6 hours. A member that is away for longer needs a full sync."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoVolumeFilling
        expr: >-
          max by (namespace, pod) (mongo_sidecar_volume_used_ratio) > 0.85
          or max by (namespace, pod) (predict_linear(mongo_sidecar_volume_used_ratio[1h], 6 * 3600) and mongo_sidecar_volume_used_ratio > 0.5) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A volume is over 85% full, or will be full within 6 hours. mongod stops when it has no room."
          runbook: docs/runbooks.md#grow-the-volumes
      - alert: MongoCertificateExpiring
        expr: min by (namespace) (mongo_sidecar_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A certificate that mongod serves expires within 14 days. Renew its Secret." }
      - alert: MongoBackupStale
        # The second half is for a backup pod that has gone, and lasts a day.
        expr: >-
          min by (namespace) (mongo_sidecar_backup_slice_age_seconds) > 300
          or min by (namespace) (last_over_time(mongo_sidecar_backup_slice_age_seconds[1d])) unless min by (namespace) (mongo_sidecar_backup_slice_age_seconds)
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Recent writes are in no backup."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoBackupBaseOld
        expr: min by (namespace) (mongo_sidecar_backup_base_age_seconds) > 48 * 3600
        for: 2h
        labels: { severity: warning }
        annotations:
          summary: "No base has been taken for two days, so a restore must replay more and more of the oplog."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoBackupDamaged
        expr: max by (namespace) (increase(mongo_sidecar_backup_damage_total[1d])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A check has found a damaged backup, or a restore that gives the wrong data."
          runbook: docs/troubleshooting.md#alerts
      - alert: MongoBackupUnchecked
        expr: min by (namespace) (mongo_sidecar_backup_checked_age_seconds) > 48 * 3600
        for: 2h
        labels: { severity: warning }
        annotations:
          summary: "No backup of the last two days has been restored and validated."
          runbook: docs/troubleshooting.md#alerts
