# promtool test rules deploy/prometheus/alerts_test.yml
# A check with no exp_alerts says that the alert is quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the first dead letter warns for five minutes
    interval: 1m
    input_series:
      - {series: 'onceward_dead_letters_total{job="books", instance="a", class="permanent"}', values: '0 0 1x10'}
    alert_rule_test:
      - {alertname: OncewardNewDeadLetter, eval_time: 1m}
      - alertname: OncewardNewDeadLetter
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: books, severity: warning}
            exp_annotations:
              summary: 'New dead letters in the last 5 minutes: 1.'
              runbook_url: docs/alerts.md#oncewardnewdeadletter
      - {alertname: OncewardManyDeadLetters, eval_time: 2m}
      - {alertname: OncewardConflict, eval_time: 2m}
      - {alertname: OncewardNewDeadLetter, eval_time: 8m}

  - name: a letter from before the first scrape warns, and counts once with two instances
    interval: 1m
    input_series:
      - {series: 'onceward_dead_letters_total{job="books", instance="a", class="permanent"}', values: '6x5'}
      - {series: 'onceward_dead_letters_recent{job="books", instance="a", class="permanent"}', values: '6x5'}
      - {series: 'onceward_dead_letters_recent{job="books", instance="b", class="permanent"}', values: '6x5'}
    alert_rule_test:
      - alertname: OncewardNewDeadLetter
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: books, severity: warning}
            exp_annotations:
              summary: 'New dead letters in the last 5 minutes: 6.'
              runbook_url: docs/alerts.md#oncewardnewdeadletter
      - {alertname: OncewardManyDeadLetters, eval_time: 1m}

  - name: a restart is no new letter
    interval: 1m
    input_series:
      - {series: 'onceward_dead_letters_total{job="books", instance="a", class="permanent"}', values: '50 50 0 0'}
    alert_rule_test:
      - {alertname: OncewardNewDeadLetter, eval_time: 3m}

  - name: ten letters do not page, and eleven across instances do
    interval: 1m
    input_series:
      - {series: 'onceward_dead_letters_total{job="books", instance="a", class="permanent"}', values: '0 5 5 6'}
      - {series: 'onceward_dead_letters_total{job="books", instance="b", class="bug"}', values: '0 5 5 5'}
    alert_rule_test:
      - {alertname: OncewardManyDeadLetters, eval_time: 2m}
      - alertname: OncewardManyDeadLetters
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: books, severity: page}
            exp_annotations:
              summary: '11 dead letters in the last 5 minutes.'
              runbook_url: docs/alerts.md#oncewardmanydeadletters

  - name: a conflict
    interval: 1m
    input_series:
      - {series: 'onceward_dead_letters_total{job="books", instance="a", class="conflict"}', values: '0 0 1'}
    alert_rule_test:
      - {alertname: OncewardConflict, eval_time: 1m}
      - alertname: OncewardConflict
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: books, severity: warning}
            exp_annotations:
              summary: 'An event id came again with other content.'
              runbook_url: docs/alerts.md#oncewardconflict

  - name: a letter left for a day
    interval: 1m
    input_series:
      - {series: 'onceward_oldest_dead_letter_age_seconds{job="books", instance="a"}', values: '86340+60x5'}
    alert_rule_test:
      - {alertname: OncewardOldDeadLetter, eval_time: 1m}
      - alertname: OncewardOldDeadLetter
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: books, severity: warning}
            exp_annotations:
              summary: 'A dead letter has been open for 1d 0h 1m 0s.'
              runbook_url: docs/alerts.md#oncewardolddeadletter

  - name: retry lag is summed over partitions, not instances
    interval: 1m
    input_series:
      - {series: 'onceward_consumer_lag{job="books", instance="a", topic="orders.retry", partition="0", kind="retry"}', values: '60x30'}
      - {series: 'onceward_consumer_lag{job="books", instance="b", topic="orders.retry", partition="0", kind="retry"}', values: '60x30'}
      - {series: 'onceward_consumer_lag{job="books", instance="a", topic="orders.retry", partition="1", kind="retry"}', values: '0x11 50x18'}
      - {series: 'onceward_consumer_lag{job="books", instance="a", topic="orders", partition="0", kind="main"}', values: '900x30'}
      - {series: 'onceward_paused{job="books", instance="a"}', values: '0x23 1x6'}
    alert_rule_test:
      - {alertname: OncewardRetryLag, eval_time: 21m}
      - alertname: OncewardRetryLag
        eval_time: 22m
        exp_alerts:
          - exp_labels: {job: books, severity: warning}
            exp_annotations:
              summary: '110 retries are due and unread.'
              runbook_url: docs/alerts.md#oncewardretrylag
      - {alertname: OncewardRetryLag, eval_time: 25m}

  - name: a stuck outbox
    interval: 1m
    input_series:
      - {series: 'onceward_outbox_oldest_due_age_seconds{job="books", instance="a"}', values: '0+60x10'}
    alert_rule_test:
      - {alertname: OncewardOutboxStuck, eval_time: 7m}
      - alertname: OncewardOutboxStuck
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: books, severity: page}
            exp_annotations:
              summary: 'An outbox record has waited 8m 0s for Kafka.'
              runbook_url: docs/alerts.md#oncewardoutboxstuck

  - name: a gap pages once
    interval: 1m
    input_series:
      - {series: 'onceward_partition_stalled{job="books", instance="a", topic="orders", partition="3", kind="main"}', values: '0 1x10'}
      - {series: 'onceward_consumer_lag{job="books", instance="a", topic="orders", partition="3", kind="main"}', values: '7x11'}
      - {series: 'onceward_stored_offset{job="books", instance="a", topic="orders", partition="3", kind="main"}', values: '5x11'}
    alert_rule_test:
      - {alertname: OncewardOffsetGap, eval_time: 0m}
      - alertname: OncewardOffsetGap
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: books, severity: page, topic: 'orders', partition: '3'}
            exp_annotations:
              summary: 'Reading of orders/3 has stopped until an operator acts.'
              runbook_url: docs/alerts.md#oncewardoffsetgap
      - {alertname: OncewardPartitionStuck, eval_time: 10m}

  - name: a partition that does not move, beside a busy one and an idle one, until a pause
    interval: 1m
    input_series:
      - {series: 'onceward_consumer_lag{job="books", instance="a", topic="orders", partition="0", kind="main"}', values: '7x12'}
      - {series: 'onceward_stored_offset{job="books", instance="a", topic="orders", partition="0", kind="main"}', values: '5x12'}
      - {series: 'onceward_consumer_lag{job="books", instance="a", topic="orders", partition="1", kind="main"}', values: '900x12'}
      - {series: 'onceward_stored_offset{job="books", instance="a", topic="orders", partition="1", kind="main"}', values: '0+100x12'}
      - {series: 'onceward_consumer_lag{job="books", instance="a", topic="orders", partition="2", kind="main"}', values: '0x12'}
      - {series: 'onceward_stored_offset{job="books", instance="a", topic="orders", partition="2", kind="main"}', values: '5x12'}
      - {series: 'onceward_paused{job="books", instance="a"}', values: '0x8 1x3'}
    alert_rule_test:
      - {alertname: OncewardPartitionStuck, eval_time: 4m}
      - alertname: OncewardPartitionStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: books, severity: page, topic: 'orders', partition: '0'}
            exp_annotations:
              summary: 'orders/0 has 7 unread records and is not moving.'
              runbook_url: docs/alerts.md#oncewardpartitionstuck
      - {alertname: OncewardPartitionStuck, eval_time: 10m}

  - name: a breaker that is open on one instance
    interval: 1m
    input_series:
      - {series: 'onceward_breaker_open{job="books", instance="a", partner="bank"}', values: '0 1x5'}
      - {series: 'onceward_breaker_open{job="books", instance="b", partner="bank"}', values: '0x6'}
    alert_rule_test:
      - {alertname: OncewardBreakerOpen, eval_time: 2m}
      - alertname: OncewardBreakerOpen
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: books, severity: warning, partner: 'bank'}
            exp_annotations:
              summary: 'Partner bank is down, and its events wait.'
              runbook_url: docs/alerts.md#oncewardbreakeropen

  - name: pauses
    interval: 1m
    input_series:
      - {series: 'onceward_paused{job="books", instance="a"}', values: '0 1x20'}
      - {series: 'onceward_calls_paused{job="books", instance="a"}', values: '0 1x20'}
    alert_rule_test:
      - {alertname: OncewardCallsPaused, eval_time: 0m}
      - alertname: OncewardCallsPaused
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: books, severity: page}
            exp_annotations:
              summary: 'Partner calls wait for an operator.'
              runbook_url: docs/alerts.md#oncewardcallspaused
      - {alertname: OncewardPaused, eval_time: 15m}
      - alertname: OncewardPaused
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: books, severity: warning}
            exp_annotations:
              summary: 'The group has been paused for 15 minutes.'
              runbook_url: docs/alerts.md#oncewardpaused

  - name: a server is down once no instance reaches it
    interval: 1m
    input_series:
      - {series: 'onceward_source_up{job="books", instance="a", source="kafka"}', values: '0x10'}
      - {series: 'onceward_source_up{job="books", instance="b", source="kafka"}', values: '1x4 0x5'}
    alert_rule_test:
      - {alertname: OncewardServerDown, eval_time: 6m}
      - alertname: OncewardServerDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: books, severity: page, source: 'kafka'}
            exp_annotations:
              summary: 'No worker gets an answer from kafka.'
              runbook_url: docs/alerts.md#oncewardserverdown

  - name: the last worker of one group goes
    interval: 1m
    input_series:
      - {series: 'onceward_workers_busy{job="books", instance="a"}', values: '0 stale'}
      - {series: 'onceward_workers_busy{job="books", instance="b"}', values: '0x4 stale'}
      - {series: 'onceward_workers_busy{job="other", instance="c"}', values: '0x10'}
    alert_rule_test:
      - {alertname: OncewardNoWorker, eval_time: 6m}
      - alertname: OncewardNoWorker
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: books, severity: page}
            exp_annotations:
              summary: 'No worker is running, or none can be scraped.'
              runbook_url: docs/alerts.md#oncewardnoworker

  - name: the only worker goes
    interval: 1m
    input_series:
      - {series: 'onceward_workers_busy{job="books", instance="a"}', values: '0 stale'}
    alert_rule_test:
      - alertname: OncewardNoWorker
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: books, severity: page}
            exp_annotations:
              summary: 'No worker is running, or none can be scraped.'
              runbook_url: docs/alerts.md#oncewardnoworker

  - name: no worker has ever run, only a relay
    interval: 1m
    input_series:
      - {series: 'onceward_outbox_oldest_due_age_seconds{job="books", instance="a"}', values: '0x5'}
    alert_rule_test:
      - {alertname: OncewardNoWorker, eval_time: 1m}
      - alertname: OncewardNoWorker
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: 'No worker is running, or none can be scraped.'
              runbook_url: docs/alerts.md#oncewardnoworker
