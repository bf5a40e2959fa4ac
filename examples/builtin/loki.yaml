toolsets:
  loki:
    url: "{{ env.LOKI_URL }}"
    token: "{{ env.LOKI_TOKEN }}"
    tenant: shop
