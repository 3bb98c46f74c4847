# Prometheus alert rules for the metrics of `enqctl web`. They expect the job name "enq".
groups:
  - name: enq
    rules:
      - alert: EnqNotServing
        expr: enq_serving == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No enq server serves, so every lock request waits
          action: Run enqctl status; see "Replica down" and "Both copies lost" in the runbook
      - alert: EnqNotMonitored
        expr: up{job="enq"} == 0 or absent(up{job="enq"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: enqctl web does not answer, so the other alerts cannot fire
          action: Start enqctl web
      - alert: EnqFailoverNotSafe
        expr: enq_failover_safe == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A failover now would not work
          action: Run enqctl status
      - alert: EnqCopiesShareHost
        expr: enq_replica_shares_host == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Both copies of the lock table are on one host
          action: See "Both copies on one host" in the runbook
      - alert: EnqStandbyNotWarm
        expr: enq_standby_warmth < 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A takeover by {{ $labels.standby }} would have to load the table first"
          action: See "A standby stays cold" in the runbook
      - alert: EnqDiskProblem
        expr: enq_disk_problem == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Failover is not safe: {{ $labels.daemon }} {{ $labels.cause }}"
          action: See "A disk fails" in the runbook
      - alert: EnqFailedOver
        expr: changes(enq_epoch[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: The server or the replica has changed
          action: The servers' logs say why
      - alert: EnqQuarantined
        expr: enq_quarantine_seconds > 0
        labels: {severity: critical}
        annotations:
          summary: The lock table was lost, and nothing is granted until its leases have ended
          action: See "Both copies lost" in the runbook
      - alert: EnqReplicaLagging
        expr: enq_replica_lag_bytes > 16 * 1024 * 1024
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The replica is far behind, and replies wait for it
          action: Look at the replicator's host and its network
      - alert: EnqTableNearlyFull
        expr: enq_table_fill_ratio > 0.9
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The lock table is over 90% full
          action: See "Overflow" in the runbook
      - alert: EnqOverflow
        expr: increase(enq_overflows_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Locks were refused because the table or a quota is full
          action: See "Overflow" in the runbook
      - alert: EnqCollisionStorm
        expr: >-
          rate(sap_enqueue_server_enqueue_rejects[5m])
          / rate(sap_enqueue_server_enqueue_requests[5m]) > 0.1
          and rate(sap_enqueue_server_enqueue_rejects[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of the recent lock requests were refused
          action: See "Collision storm" in the runbook
      - alert: EnqManyWaiters
        expr: enq_waiters > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1000 requests wait for locks
          action: See "Collision storm" in the runbook
      - alert: EnqOldLock
        expr: enq_oldest_lock_age_seconds > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: A lock has been held for over a day
          action: See "Stuck lock" in the runbook
      - alert: EnqSlow
        expr: enq_latency_seconds{quantile="0.99"} > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One request in a hundred takes over 50 ms
          action: Run enqctl doctor, which times each leg
