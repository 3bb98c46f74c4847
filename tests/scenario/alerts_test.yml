# For `promtool test rules`: what must not fire. test_health.py makes each alert fire.
rule_files: [../../deploy/enqctl/web/alerts.yml]
evaluation_interval: 1m

tests:
  - name: figures just inside their limits
    interval: 1m
    input_series:
      - {series: 'up{job="enq"}', values: 1+0x20}
      - {series: 'enq_serving{job="enq"}', values: 1+0x20}
      - {series: enq_waiters, values: 1000+0x20}
      - {series: enq_overflows_total, values: 7+0x20}
      - {series: enq_certificate_expiry_seconds, values: 2592000+0x20}
      - {series: 'enq_latency_seconds{quantile="0.99"}', values: 0.05+0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: a lifetime reject rate of 36% with a current one of 1.5% is no storm
    interval: 1m
    input_series:
      - {series: 'up{job="enq"}', values: 1+0x20}
      - {series: 'enq_serving{job="enq"}', values: 1+0x20}
      - {series: sap_enqueue_server_enqueue_requests, values: 100000000+60000x20}
      - {series: sap_enqueue_server_enqueue_rejects, values: 36000000+900x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: one scrape in a failover, with counters that start again, pages nobody
    interval: 1m
    input_series:
      - {series: 'up{job="enq"}', values: 1+0x10}
      - {series: 'enq_serving{job="enq"}', values: 1 1 1 0 1 1 1}
      - {series: enq_overflows_total, values: 7 7 7 stale 0 0 0}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 3m, exp_samples: []}
      - {expr: ALERTS, eval_time: 6m, exp_samples: []}

  - name: but a target that is some other program, or no target at all, does
    interval: 1m
    input_series:
      - {series: 'up{job="enq"}', values: 1+0x5 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: &unmonitored [{labels: '{alertname="EnqNotMonitored"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: *unmonitored
