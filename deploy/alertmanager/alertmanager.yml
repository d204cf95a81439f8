# Warnings go to Slack. Pages go to PagerDuty and Telegram, and to Slack too.
# Copy this file out of the repository, fill in Telegram's two values, and put the two secrets' files beside it.
route:
  receiver: slack
  group_by: [alertname, job]
  group_wait: 15s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - {matchers: ['severity="page"'], receiver: pagerduty, continue: true}
    - {matchers: ['severity="page"'], receiver: telegram, continue: true}
    - {receiver: slack}

inhibit_rules:
  - source_matchers: ['alertname="OncewardManyDeadLetters"']
    target_matchers: ['alertname="OncewardNewDeadLetter"']
    equal: [job]

receivers:
  - name: slack
    slack_configs:
      - api_url_file: /etc/alertmanager/slack-webhook-url
        send_resolved: true
        title: '{{ .Status | toUpper }} {{ .CommonLabels.alertname }} {{ .CommonLabels.job }}'
        text: &text |-
          {{ range .Alerts }}{{ .Annotations.summary }}
          {{ end }}Runbook: {{ .CommonAnnotations.runbook_url }}

  - name: pagerduty
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty-routing-key
        description: '{{ .CommonLabels.alertname }} {{ .CommonLabels.job }}: {{ (index .Alerts 0).Annotations.summary }}'
        severity: critical
        details:
          summary: *text

  - name: telegram
    telegram_configs:
      # From Alertmanager 0.26 on, bot_token_file keeps the token out of this file.
      - bot_token: REPLACE-WITH-THE-BOT-TOKEN
        chat_id: -1
        parse_mode: HTML
        message: |-
          {{ .Status | toUpper }} {{ .CommonLabels.alertname }} {{ .CommonLabels.job }}
          {{ range .Alerts }}{{ .Annotations.summary }}
          {{ end }}Runbook: {{ .CommonAnnotations.runbook_url }}
