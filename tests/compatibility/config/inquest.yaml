# The config of the recorded service. A pending approval holds a digest of its tool's definition, so an edit to a tool
# here, in tools.py or in extra.json voids it. No definition may hold a port or a folder, except in a secret.
models:
  main: &model
    model: openai/scripted
    api_base: "{{ env.PROVIDER_URL }}"
    api_key: provider-key-0123
    context_window: 128000
    max_output_tokens: 4000
    prices: {input: 2, output: 10}
  small: {<<: *model, context_window: 4000, max_output_tokens: 400}

auth:
  keys:
    - {name: asker, key: the-key-of-the-asker, roles: [ask]}
    - {name: oncall, key: the-key-of-the-oncall, roles: [admin]}

toolsets:
  shop:
    tools:
      - name: look
        effect: read
        parameters: {key: {}}
        http: {url: "{{ env.TARGET_SECRET }}/look"}
      - name: by_http
        parameters: {key: {}}
        http:
          method: POST
          url: "{{ env.TARGET_SECRET }}/change"
          headers: {Authorization: "Bearer {{ env.TARGET_TOKEN }}"}
      - name: by_command
        command: echo {{ key }} >> command_calls
      - name: by_python
        python: tools.py:change
  shell: {}
  kubernetes:
    # Unlike the key `kubeconfig`, this puts no path into the digest.
    env: {KUBECONFIG: "{{ env.KUBECONFIG }}"}

mcp_servers:
  queue:
    config: {command: python, args: [-P, mcp_server.py, ., stdio]}
    tools: {"*": {enabled: false}, by_mcp: {enabled: true}}
    connect_timeout_seconds: 120

alerts:
  storm: {max_turns: 1, per_seconds: 3600}

webhooks:
  - name: pager
    url: "{{ env.WEBHOOK_URL }}"
    secret: whsec_c2lnbmluZyBzZWNyZXQgc2lnbmluZyBzZWNyZXQg
    events: [turn_cancelled]
    first_retry_seconds: 3600
