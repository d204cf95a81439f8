# Alerts for Onceward. Each consumer group is one Prometheus job.
# Every instance reports the gauges of the whole group, so those are taken with max and counters with sum.
# The external label repository_url, ending in a slash, turns the runbook paths into links.
groups:
  - name: onceward
    rules:
      # The counter forgets a letter that dies just before or after a restart, and the gauge one that is closed at once.
      # increase() would extrapolate, and make 10 letters more than 10.
      - alert: OncewardNewDeadLetter
        expr: |
          sum by (job) (onceward_dead_letters_total - min_over_time(onceward_dead_letters_total[5m])) > 0
          or sum by (job) (max by (job, class) (onceward_dead_letters_recent)) > 0
        labels:
          severity: warning
        annotations:
          summary: 'New dead letters in the last 5 minutes: {{ $value }}.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardnewdeadletter'

      - alert: OncewardManyDeadLetters
        expr: |
          sum by (job) (onceward_dead_letters_total - min_over_time(onceward_dead_letters_total[5m])) > 10
          or sum by (job) (max by (job, class) (onceward_dead_letters_recent)) > 10
        labels:
          severity: page
        annotations:
          summary: '{{ $value }} dead letters in the last 5 minutes.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardmanydeadletters'

      - alert: OncewardConflict
        expr: |
          sum by (job) (onceward_dead_letters_total{class="conflict"} - min_over_time(onceward_dead_letters_total{class="conflict"}[5m])) > 0
          or sum by (job) (max by (job, class) (onceward_dead_letters_recent{class="conflict"})) > 0
        labels:
          severity: warning
        annotations:
          summary: 'An event id came again with other content.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardconflict'

      - alert: OncewardOldDeadLetter
        expr: max by (job) (onceward_oldest_dead_letter_age_seconds) > 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: 'A dead letter has been open for {{ $value | humanizeDuration }}.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardolddeadletter'

      - alert: OncewardRetryLag
        expr: |
          sum by (job) (max by (job, topic, partition) (onceward_consumer_lag{kind="retry"})) > 100
          unless on (job) onceward_paused == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} retries are due and unread.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardretrylag'

      - alert: OncewardOutboxStuck
        expr: max by (job) (onceward_outbox_oldest_due_age_seconds) > 300
        for: 2m
        labels:
          severity: page
        annotations:
          summary: 'An outbox record has waited {{ $value | humanizeDuration }} for Kafka.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardoutboxstuck'

      - alert: OncewardOffsetGap
        expr: max by (job, topic, partition) (onceward_partition_stalled) == 1
        labels:
          severity: page
        annotations:
          summary: 'Reading of {{ $labels.topic }}/{{ $labels.partition }} has stopped until an operator acts.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardoffsetgap'

      - alert: OncewardPartitionStuck
        expr: |
          max by (job, topic, partition) (onceward_consumer_lag) > 0
          unless max by (job, topic, partition) (onceward_stored_offset) != max by (job, topic, partition) (onceward_stored_offset offset 1m)
          unless max by (job, topic, partition) (onceward_partition_stalled) == 1
          unless on (job) onceward_paused == 1
        for: 5m
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.topic }}/{{ $labels.partition }} has {{ $value }} unread records and is not moving.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardpartitionstuck'

      - alert: OncewardBreakerOpen
        expr: max by (job, partner) (onceward_breaker_open) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Partner {{ $labels.partner }} is down, and its events wait.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardbreakeropen'

      - alert: OncewardCallsPaused
        expr: max by (job) (onceward_calls_paused) == 1
        labels:
          severity: page
        annotations:
          summary: 'Partner calls wait for an operator.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardcallspaused'

      - alert: OncewardPaused
        expr: max by (job) (onceward_paused) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'The group has been paused for 15 minutes.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardpaused'

      - alert: OncewardServerDown
        expr: max by (job, source) (onceward_source_up) == 0
        for: 2m
        labels:
          severity: page
        annotations:
          summary: 'No worker gets an answer from {{ $labels.source }}.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardserverdown'

      # Only workers have this gauge. The first half names a job that had one within a day; the second needs no history.
      - alert: OncewardNoWorker
        expr: |
          (max by (job) (last_over_time(onceward_workers_busy[1d])) unless on (job) onceward_workers_busy)
          or on () absent(onceward_workers_busy)
        for: 2m
        labels:
          severity: page
        annotations:
          summary: 'No worker is running, or none can be scraped.'
          runbook_url: '{{ $externalLabels.repository_url }}docs/alerts.md#oncewardnoworker'
