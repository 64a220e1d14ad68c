# promtool tests of the chart's Prometheus alerts. test/kube/chart.test.ts runs them.
rule_files: [../../k8s-examples/chart/files/alerts.yaml]
tests:
  - name: a healthy set fires no alert
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x30 }
      - { series: 'mongo_sidecar_tolerance{namespace="db"}', values: 1+0x30 }
      - { series: 'mongo_sidecar_forced_reconfigurations_total{namespace="db"}', values: 0+0x30 }
      - { series: 'mongo_sidecar_certificate_expiry_timestamp_seconds{namespace="db"}', values: 2000000+0x30 }
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: MongoNoPrimary fires when the set has had no primary for over a minute
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1 0 1 0 0 0 }
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoNoPrimary"}', value: 1 }]
  - name: MongoNoPrimary fires when no sidecar reports metrics
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1 1 stale }
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoNoPrimary"}', value: 1 }]
  - name: MongoPodStuck and MongoZeroTolerance fire when a pod is stuck and the set would survive no further failure
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x30 }
      - { series: 'mongo_sidecar_tolerance{namespace="db"}', values: 0+0x30 }
      - { series: 'mongo_sidecar_problems{namespace="db",reason="node-lost"}', values: 1+0x30 }
    promql_expr_test:
      - eval_time: 9m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 11m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          [
            { labels: '{alertname="MongoZeroTolerance"}', value: 1 },
            { labels: '{alertname="MongoPodStuck"}', value: 1 },
          ]
  - name: MongoForcedReconfiguration fires for a forced reconfiguration that came before the first scrape
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x30 }
      - { series: 'mongo_sidecar_forced_reconfigurations_total{namespace="db"}', values: 1+0x30 }
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoForcedReconfiguration"}', value: 1 }]
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: MongoCertificateExpiring fires when a certificate has ten days left
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x30 }
      - { series: 'mongo_sidecar_certificate_expiry_timestamp_seconds{namespace="db"}', values: 864000+0x30 }
    promql_expr_test:
      - eval_time: 11m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoCertificateExpiring"}', value: 1 }]
  - name: MongoFailover fires for a failover, but not for a switchover
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_history_timestamp_seconds{namespace="db",kind="switchover"}', values: 0+0x90 }
      - { series: 'mongo_sidecar_history_timestamp_seconds{namespace="db",kind="failover"}', values: _x5 300+0x80 }
    promql_expr_test:
      - eval_time: 3m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoFailover"}', value: 1 }]
      - eval_time: 21m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: MongoRollback fires for an hour after a rollback
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_history_timestamp_seconds{namespace="db",kind="rollback"}', values: _x5 300+0x80 }
    promql_expr_test:
      - eval_time: 3m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 60m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoRollback"}', value: 1 }]
      - eval_time: 66m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: MongoRestartLoop fires for a mongod that keeps restarting, but not for a single restart
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_mongod_uptime_seconds{namespace="db",pod="a"}', values: 900 10+60x5 _ 20 80 5 65 }
      - { series: 'mongo_sidecar_mongod_uptime_seconds{namespace="db",pod="b"}', values: 900 10+60x20 }
    promql_expr_test:
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 11m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoRestartLoop"}', value: 1 }]
  - name: MongoReplicationLag fires for a lagging member, but not for a member's declared delay
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_member_lag_seconds{namespace="db",member="a"}', values: 0 0 90+0x20 }
      - { series: 'mongo_sidecar_member_delay_seconds{namespace="db",member="a"}', values: 0+0x20 }
      - { series: 'mongo_sidecar_member_lag_seconds{namespace="db",member="b"}', values: 3601+0x20 }
      - { series: 'mongo_sidecar_member_delay_seconds{namespace="db",member="b"}', values: 3600+0x20 }
    promql_expr_test:
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 8m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoReplicationLag"}', value: 1 }]
  - name: MongoOplogWindowShort fires for a short oplog window only once the oplog is full
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_oplog_window_seconds{namespace="db",pod="a"}', values: 3600+0x60 }
      - { series: 'mongo_sidecar_oplog_used_ratio{namespace="db",pod="a"}', values: 0.1+0x20 1+0x40 }
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 40m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoOplogWindowShort"}', value: 1 }]
  - name: MongoVolumeFilling fires for a volume that is nearly full
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_volume_used_ratio{namespace="db",pod="a"}', values: 0.9+0x30 }
      - { series: 'mongo_sidecar_volume_used_ratio{namespace="db",pod="b"}', values: 0.7+0x30 }
    promql_expr_test:
      - eval_time: 5m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 12m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoVolumeFilling"}', value: 1 }]
  - name: MongoVolumeFilling fires for a volume that is filling fast
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_volume_used_ratio{namespace="db",pod="a"}', values: 0.55+0.002x60 }
    promql_expr_test:
      - eval_time: 30m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoVolumeFilling"}', value: 1 }]
  - name: MongoBackupStale fires when oplog slices stop or the backup pod disappears, but not for a working backup pod
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x90 }
      - { series: 'mongo_sidecar_backup_slice_age_seconds{namespace="stops"}', values: 10+60x60 }
      - { series: 'mongo_sidecar_backup_slice_age_seconds{namespace="goes"}', values: 10+0x5 }
      - { series: 'mongo_sidecar_backup_slice_age_seconds{namespace="works"}', values: 10+0x60 }
    promql_expr_test:
      - eval_time: 15m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 40m
        expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="MongoBackupStale",namespace="stops"}', value: 1 }
          - { labels: '{alertname="MongoBackupStale",namespace="goes"}', value: 1 }
  - name: MongoBackupBaseOld fires when no base backup is taken, MongoBackupDamaged when a restore check finds damage, and the backup member may lag
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x300 }
      - { series: 'mongo_sidecar_backup_base_age_seconds{namespace="db"}', values: 169200+60x300 }
      - { series: 'mongo_sidecar_backup_damage_total{namespace="db"}', values: 0+0x180 1+0x120 }
      - { series: 'mongo_sidecar_member_lag_seconds{namespace="db",member="mongo-backup-0"}', values: 600+0x300 }
      - { series: 'mongo_sidecar_member_delay_seconds{namespace="db",member="mongo-backup-0"}', values: 0+0x300 }
    promql_expr_test:
      - eval_time: 170m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 190m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="MongoBackupBaseOld"}', value: 1 }
          - { labels: '{alertname="MongoBackupDamaged"}', value: 1 }
  - name: MongoBackupUnchecked fires when the restore checks of the backups stop
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x300 }
      - { series: 'mongo_sidecar_backup_checked_age_seconds{namespace="db"}', values: 169200+60x300 }
    promql_expr_test:
      - eval_time: 170m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 190m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoBackupUnchecked"}', value: 1 }]
  - name: MongoNodeLossStopsSet fires when two of three voters are on one node
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_node_loss{namespace="db"}', values: -1+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_zone_loss{namespace="db"}', values: -2+0x40 }
      - { series: 'mongo_sidecar_voter_nodes{namespace="db"}', values: 2+0x40 }
      - { series: 'mongo_sidecar_voter_zones{namespace="db"}', values: 1+0x40 }
    promql_expr_test:
      - eval_time: 35m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoNodeLossStopsSet"}', value: 1 }]
  - name: MongoZoneLossStopsSet fires when two of three voters are in one zone
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_node_loss{namespace="db"}', values: 0+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_zone_loss{namespace="db"}', values: -1+0x40 }
      - { series: 'mongo_sidecar_voter_nodes{namespace="db"}', values: 3+0x40 }
      - { series: 'mongo_sidecar_voter_zones{namespace="db"}', values: 2+0x40 }
    promql_expr_test:
      - eval_time: 35m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoZoneLossStopsSet"}', value: 1 }]
  - name: no placement alert fires when every voter is on the same node
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_node_loss{namespace="db"}', values: -2+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_zone_loss{namespace="db"}', values: -2+0x40 }
      - { series: 'mongo_sidecar_voter_nodes{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_voter_zones{namespace="db"}', values: 1+0x40 }
    promql_expr_test:
      - eval_time: 35m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: no placement alert fires when each voter has a zone of its own
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance{namespace="db"}', values: 1+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_node_loss{namespace="db"}', values: 0+0x40 }
      - { series: 'mongo_sidecar_tolerance_after_zone_loss{namespace="db"}', values: 0+0x40 }
      - { series: 'mongo_sidecar_voter_nodes{namespace="db"}', values: 3+0x40 }
      - { series: 'mongo_sidecar_voter_zones{namespace="db"}', values: 3+0x40 }
    promql_expr_test:
      - eval_time: 35m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
