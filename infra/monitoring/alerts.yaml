# The console's gauges are the same on every instance, hence max(). Strangers can cause 401s, so those never page.
groups:
  - name: oncepost
    rules:
      - alert: OncepostSendingHalted
        expr: max(oncepost_incidents{kind="restored"}) > 0
        labels: { severity: page }
        annotations:
          summary: Postgres was restored, and nothing is sent until an operator recovers.
          runbook: docs/runbook.md#nothing-is-sent-and-the-log-says-sending-is-halted
      - alert: OncepostRecordsExpired
        expr: max(oncepost_incidents{kind="expired"}) > 0
        labels: { severity: page }
        annotations:
          summary: Kafka's retention removed events before they were read.
          runbook: docs/runbook.md#records-were-lost-to-retention
      - alert: OncepostTopicRecreated
        expr: max(oncepost_incidents{kind="recreated"}) > 0
        labels: { severity: page }
        annotations:
          summary: A topic was recreated or lost its tail.
          runbook: docs/runbook.md#a-topic-was-recreated
      - alert: OncepostIngressDown
        expr: absent(oncepost_ingress_deliveries_total)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No ingress is running.
          runbook: docs/runbook.md#a-health-check-fails
      - alert: OncepostProcessorDown
        expr: absent(oncepost_dead_letters_total)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No processor is running.
          runbook: docs/runbook.md#a-health-check-fails
      - alert: OncepostDispatcherDown
        expr: absent(oncepost_acceptance_delay_seconds_count)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No dispatcher is running.
          runbook: docs/runbook.md#a-health-check-fails
      - alert: OncepostBacklogUnmeasured
        expr: absent(oncepost_backlog{stage="events"})
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The console is down or cannot reach Postgres or Kafka, so most alerts are blind.
          runbook: docs/runbook.md#a-health-check-fails
      - alert: OncepostDeliveriesNotStored
        expr: sum(rate(oncepost_ingress_rejections_total{cause=~"overloaded|unavailable|tenant-unavailable|cannot-verify"}[5m])) > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: Webhooks keep getting 503s.
          runbook: docs/runbook.md#providers-see-503s
      - alert: OncepostEventsLag
        expr: max(oncepost_backlog_oldest_seconds{stage="events"}) > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Events have waited in Kafka for over 5 minutes.
          runbook: docs/runbook.md#lag-grows
      - alert: OncepostMailOverdue
        expr: max(oncepost_backlog_oldest_seconds{stage="due"}) > 900
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Mail has been due for over 15 minutes.
          runbook: docs/runbook.md#mail-is-due-but-does-not-leave
      - alert: OncepostSignaturesRefused
        expr: sum(rate(oncepost_ingress_rejections_total{cause=~"mismatch|stale"}[15m])) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: Signed webhooks keep getting 401s.
          runbook: docs/runbook.md#providers-see-401s
      - alert: OncepostFeedbackOrOutboxLag
        expr: max(oncepost_backlog_oldest_seconds{stage=~"feedback|outbox"}) > 900
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Feedback or outbox rows have waited for over 15 minutes.
          runbook: docs/runbook.md#lag-grows
      - alert: OncepostEventsParked
        expr: max(oncepost_backlog_oldest_seconds{stage="parked"}) > 1800
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: An event has been parked for over 30 minutes.
          runbook: docs/runbook.md#events-stay-parked
      - alert: OncepostDeadLetters
        expr: max(oncepost_work{list="dead_letters"}) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Dead letters are open.
          runbook: docs/runbook.md#there-are-dead-letters
      - alert: OncepostOperationsFailed
        expr: max(oncepost_work{list="failed"}) > max(min_over_time(oncepost_work{list="failed"}[1h]))
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Operations failed in the last hour.
          runbook: docs/runbook.md#operations-have-failed
      - alert: OncepostRetriesPersist
        expr: max(oncepost_work{list="retrying"}) > 0 unless sum(rate(oncepost_acceptance_delay_seconds_count[15m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Operations are being retried, and none is accepted.
          runbook: docs/runbook.md#mail-is-due-but-does-not-leave
      - alert: OncepostOperationsUnknown
        expr: max(oncepost_backlog_oldest_seconds{stage="unknown"}) > 3600
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: An operation has been unknown for over an hour.
          runbook: docs/runbook.md#operations-stay-unknown
      - alert: OncepostPaused
        expr: max(max_over_time(oncepost_work{list="paused"}[2m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A mailer or rule has been paused for 15 minutes.
          runbook: docs/runbook.md#a-mailer-is-paused
