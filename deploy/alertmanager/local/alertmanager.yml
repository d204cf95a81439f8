# The compose profile's default: alerts show on Alertmanager's own page and go nowhere else.
route:
  receiver: nobody
  group_by: [alertname, job]

receivers:
  - name: nobody
