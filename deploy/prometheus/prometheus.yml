# Prometheus for the compose profile. Elsewhere, take alerts.yml and give each consumer group a job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # external_labels:
  #   repository_url: https://git.example.com/payments/onceward/blob/main/

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: onceward
    static_configs:
      - targets: ["worker:9464"]
