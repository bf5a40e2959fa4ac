toolsets:
  jaeger:
    # Where Jaeger's own web page is, usually on port 16686.
    url: "{{ env.JAEGER_URL }}"
