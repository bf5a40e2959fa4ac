# Investigates Alertmanager's alerts about the sample shop. A rollback waits for approval.
# The model comes from INQUEST_MODEL or a provider's key variable.
auth:
  keys:
    - {name: alertmanager, key: "{{ env.ALERTMANAGER_KEY }}", roles: [ask]}
    - {name: oncall, key: "{{ env.ONCALL_KEY }}", roles: [ask, approve]}

toolsets:
  prometheus:
    url: "{{ env.PROMETHEUS_URL }}"
  shop:
    description: The shop's admin API
    effect: read
    tools:
      - name: shop_logs
        description: The shop's latest log lines
        http: {url: "{{ env.SHOP_URL }}/admin/logs"}
      - name: shop_releases
        description: Deployments, newest first
        http: {url: "{{ env.SHOP_URL }}/admin/releases"}
      - name: shop_rollback
        description: Roll the shop back to an earlier release
        effect: write
        parameters:
          version: {type: string, description: The version to go back to}
        http: {method: POST, url: "{{ env.SHOP_URL }}/admin/rollback"}

investigations:
  instructions: Give times in UTC.

runbooks:
  - name: shop-pages
    match: {issue_name: Checkout, labels: {severity: page}}
    instructions: Customers cannot pay, so restore service first and explain afterwards.

skills: [runbooks]

alerts:
  max_steps: 20
  storm: {max_turns: 20, per_seconds: 600}
