toolsets:
  prometheus:
    url: "{{ env.PROMETHEUS_URL }}"
