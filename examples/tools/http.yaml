# Tools that call an HTTP API. The model comes from INQUEST_MODEL or a provider's key variable.
#   SHOP_URL=http://127.0.0.1:9000 SHOP_TOKEN=... inquest serve --config examples/tools/http.yaml
toolsets:
  shop:
    description: The shop's admin API
    llm_instructions: Read a service's logs before you restart it.
    tools:
      - name: service_logs
        description: The latest log lines of one service
        effect: read
        parameters:
          service: {description: Its name}
          lines: {type: integer, minimum: 1, maximum: 1000, default: 100}
        http:
          url: "{{ env.SHOP_URL }}/services/{{ service }}/logs"
          headers: &credentials
            Authorization: "Bearer {{ env.SHOP_TOKEN }}"

      - name: restart_service
        description: Restart one service
        effect: write
        tags: [production]
        parameters:
          service: {description: Its name}
          reason: {description: "Why, for the shop's audit log"}
        http:
          method: POST
          url: "{{ env.SHOP_URL }}/services/{{ service }}/restart"
          headers: *credentials
          # Sent with every call, and never shown to the model.
          fixed: {requested_through: inquest}
          # This API answers 200 with {"ok": false} when it fails.
          error_when: {field: ok, equals: false}
