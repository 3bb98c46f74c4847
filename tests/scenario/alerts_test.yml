# For `promtool test rules`. Each series is healthy for ten minutes, then in trouble.
rule_files: [../../deploy/enqctl/web/alerts.yml]
evaluation_interval: 1m

tests:
  - name: every trouble
    interval: 1m
    input_series:
      - {series: enq_serving, values: 1+0x10 0+0x10}
      - {series: 'up{job="enq"}', values: 1+0x10 0+0x10}
      - {series: enq_failover_safe, values: 1+0x10 0+0x10}
      - {series: enq_replica_shares_host, values: 0+0x10 1+0x10}
      - {series: enq_standby_warmth, values: 2+0x10 1+0x10}
      - {series: enq_disk_problem, values: 0+0x10 1+0x10}
      - {series: enq_epoch, values: 1+0x15 2+0x5}
      - {series: enq_quarantine_seconds, values: 0+0x10 60+0x10}
      - {series: enq_replica_lag_bytes, values: 1000+0x10 20000000+0x10}
      - {series: enq_table_fill_ratio, values: 0.89+0x10 0.91+0x10}
      - {series: enq_overflows_total, values: 7+0x10 8+1x10}
      - {series: sap_enqueue_server_enqueue_requests, values: 0+6000x21}
      - {series: sap_enqueue_server_enqueue_rejects, values: 0+90x10 4000+3000x10}
      - {series: enq_waiters, values: 1000+0x10 1001+0x10}
      - {series: enq_oldest_lock_age_seconds, values: 85800+60x21}
      - {series: 'enq_latency_seconds{quantile="0.99"}', values: 0.001+0x10 0.1+0x10}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EnqNotServing"}', value: 1}
          - {labels: '{alertname="EnqNotMonitored"}', value: 1}
          - {labels: '{alertname="EnqFailoverNotSafe"}', value: 1}
          - {labels: '{alertname="EnqCopiesShareHost"}', value: 1}
          - {labels: '{alertname="EnqStandbyNotWarm"}', value: 1}
          - {labels: '{alertname="EnqDiskProblem"}', value: 1}
          - {labels: '{alertname="EnqFailedOver"}', value: 1}
          - {labels: '{alertname="EnqQuarantined"}', value: 1}
          - {labels: '{alertname="EnqReplicaLagging"}', value: 1}
          - {labels: '{alertname="EnqTableNearlyFull"}', value: 1}
          - {labels: '{alertname="EnqOverflow"}', value: 1}
          - {labels: '{alertname="EnqCollisionStorm"}', value: 1}
          - {labels: '{alertname="EnqManyWaiters"}', value: 1}
          - {labels: '{alertname="EnqOldLock"}', value: 1}
          - {labels: '{alertname="EnqSlow"}', value: 1}

  - name: a lifetime reject rate of 36% with a current one of 1.5% is no storm
    interval: 1m
    input_series:
      - {series: 'up{job="enq"}', values: 1+0x20}
      - {series: sap_enqueue_server_enqueue_requests, values: 100000000+60000x20}
      - {series: sap_enqueue_server_enqueue_rejects, values: 36000000+900x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: one scrape in a failover, with counters that start again, pages nobody
    interval: 1m
    input_series:
      - {series: 'up{job="enq"}', values: 1+0x10}
      - {series: enq_serving, values: 1 1 1 0 1 1 1}
      - {series: enq_overflows_total, values: 7 7 7 stale 0 0 0}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 3m, exp_samples: []}
      - {expr: ALERTS, eval_time: 6m, exp_samples: []}
