# The dashboard's panels, three to a row.
- { title: Primary, expr: mongo_sidecar_is_primary == 1, legend: "{{pod}}" }
- { title: Failures that the set survives, expr: min(mongo_sidecar_tolerance), legend: tolerance }
- { title: Members, expr: "max by (state) (mongo_sidecar_members) > 0", legend: "{{state}}" }
- { title: Problems, expr: "max by (reason) (mongo_sidecar_problems)", legend: "{{reason}}" }
- { title: Early warnings, expr: "max by (reason) (mongo_sidecar_warnings)", legend: "{{reason}}" }
- {
    title: Steps,
    expr: "sum by (kind, outcome) (increase(mongo_sidecar_steps_total[5m]))",
    legend: "{{kind}} {{outcome}}",
  }
- { title: Lag, expr: "max by (member) (mongo_sidecar_member_lag_seconds)", legend: "{{member}}", unit: s }
- { title: Oplog window, expr: mongo_sidecar_oplog_window_seconds, legend: "{{pod}}", unit: s }
- { title: Volume in use, expr: mongo_sidecar_volume_used_ratio, legend: "{{pod}}", unit: percentunit }
- {
    title: Initial sync,
    expr: "max by (member) (mongo_sidecar_initial_sync_copied_ratio)",
    legend: "{{member}}",
    unit: percentunit,
  }
- {
    title: Pauses in failovers,
    expr: "increase(mongo_sidecar_failover_pause_seconds_sum[5m])",
    legend: "{{pod}}",
    unit: s,
  }
- {
    title: Certificate expires in,
    expr: mongo_sidecar_certificate_expiry_timestamp_seconds - time(),
    legend: "{{pod}}",
    unit: s,
  }
- {
    title: Time since the last of each,
    expr: "time() - max by (kind) (mongo_sidecar_history_timestamp_seconds)",
    legend: "{{kind}}",
    unit: s,
  }
- {
    title: Restarts of mongod in 30 minutes,
    expr: "resets(mongo_sidecar_mongod_uptime_seconds[30m])",
    legend: "{{pod}}",
  }
- { title: Oplog in use, expr: mongo_sidecar_oplog_used_ratio, legend: "{{pod}}", unit: percentunit }
- { title: Age of the newest slice, expr: mongo_sidecar_backup_slice_age_seconds, legend: "{{pod}}", unit: s }
- { title: Age of the last checked backup, expr: mongo_sidecar_backup_checked_age_seconds, legend: "{{pod}}", unit: s }
