toolsets:
  code:
    timeout_seconds: 30
    max_memory_mb: 512
