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
        expr: >-
          up{job="enq"} == 0 or absent(up{job="enq"})
          or (up{job="enq"} unless on (job, instance) enq_serving)
          or time() - enq_survey_timestamp_seconds > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: enqctl web is down or its figures are stale, so the other alerts cannot fire
          action: Run systemctl status enq-web; check any proxy in front of it, and its clock
      - alert: EnqHostDown
        expr: enq_finding{check="server"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A host is missing from the cluster{{ with $labels.subject }}: {{ . }}{{ end }}"
          action: Run enqctl status
      - alert: EnqFailoverNotSafe
        expr: enq_failover_safe == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A failover now would not work
          action: Run enqctl status
      - alert: EnqCopiesShareHost
        expr: enq_finding{check="placement"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Both copies of the lock table are on one host
          action: See "Both copies on one host" in the runbook
      - alert: EnqHostLossStopsService
        expr: enq_finding{check="host_loss"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The loss of one host would stop service, which this deployment normally avoids
          action: Run enqctl status, and read its line "Host loss"
      - alert: EnqArbiterUnavailable
        expr: enq_finding{check="arbiter"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subject }} cannot use the arbiter, which every failover needs"
          action: Run enqctl status, which names the cause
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
      - alert: EnqDiskNearlyFull
        expr: enq_finding{check="space"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A disk of {{ $labels.subject }} is over 90% full"
          action: Run enqctl status, which names the path, and make room there
      - alert: EnqCertificateExpires
        expr: enq_certificate_expiry_seconds < 30 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "Less than 30 days are left for {{ $labels.of }}"
          action: See "Renew" in certificates.md
      - alert: EnqCertificateInvalid
        expr: enq_finding{check="certificate"} == 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A certificate has expired or is refused: {{ $labels.subject }}"
          action: Run enqctl status; see "Renew" in certificates.md
      - alert: EnqSettingsDiffer
        expr: enq_finding{check=~"settings|hosts"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The hosts disagree about {{ or $labels.subject \"their cluster\" }}"
          action: Run enqctl status, which shows each daemon's value
      - alert: EnqReloadIncomplete
        expr: enq_finding{check="reload"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} does not use the settings or certificates in its files"
          action: Run enqctl status, which says why
      - alert: EnqAuditLogFails
        expr: enq_finding{check="audit"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} cannot write its audit log"
          action: Run enqctl status, which names the cause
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
        expr: enq_finding{check="fill"} > 0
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
        expr: enq_finding{check="age"} > 0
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
