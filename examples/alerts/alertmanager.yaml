route:
  receiver: inquest
  group_by: [alertname]
  group_wait: 1s
  group_interval: 1s
  repeat_interval: 1h
receivers:
  - name: inquest
    webhook_configs:
      - url: http://127.0.0.1:8080/v1/hooks/alertmanager
        send_resolved: true
        http_config:
          # The file holds the value of ALERTMANAGER_KEY.
          authorization: {credentials_file: inquest.key}
