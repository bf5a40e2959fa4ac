toolsets:
  shell:
    readable_paths: [/var/log, /etc/nginx, /proc/meminfo, /proc/loadavg]
    timeout_seconds: 30
    read_commands:
      - {command: dig, options: {-t: A|AAAA|SRV}, operands: '\+short|(db|cache|api)\.shop\.internal\.?'}
      - {command: argocd app history, options: {-o: wide|id}, operands: '[a-z0-9-]+'}
policy:
  rules:
    # Without this rule these would wait for approval, like any other write.
    - {name: no-reboots, tools: [shell], arguments: {command: '\b(reboot|shutdown|poweroff)\b'}, action: deny}
