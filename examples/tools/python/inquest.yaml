# Python tools and hooks. The model comes from INQUEST_MODEL or a provider's key variable.
#   inquest serve --config examples/tools/python/inquest.yaml
toolsets:
  workers:
    description: The order workers. This example keeps them in memory.
    tools:
      - {name: list_workers, python: "workers.py:list_workers", effect: read}
      - {name: scale_workers, python: "workers.py:scale_workers", needs_approval: "workers.py:is_drastic"}
policy:
  rules:
    # Scaling runs unasked, unless `is_drastic` says otherwise.
    - {name: routine-scaling, tools: [scale_workers], action: allow}
hooks:
  - {name: change-freeze, before: "hooks.py:refuse_writes_in_a_freeze"}
  - {name: mask-addresses, after: "hooks.py:mask_addresses", tools: ["workers/*"]}
