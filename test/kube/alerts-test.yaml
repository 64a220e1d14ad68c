rule_files: [../../k8s-examples/chart/files/alerts.yaml]
tests:
  - name: a healthy set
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
  - name: no primary for over a minute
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
  - name: no sidecar reports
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
  - name: a pod is stuck, and the set survives nothing more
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
  - name: a force before the first scrape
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
  - name: a certificate has ten days left
    interval: 1m
    input_series:
      - { series: 'mongo_sidecar_is_primary{namespace="db"}', values: 1+0x30 }
      - { series: 'mongo_sidecar_certificate_expiry_timestamp_seconds{namespace="db"}', values: 864000+0x30 }
    promql_expr_test:
      - eval_time: 11m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MongoCertificateExpiring"}', value: 1 }]
