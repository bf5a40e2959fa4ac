toolsets:
  shell:
    readable_paths: [/var/log, /etc/nginx, /proc/meminfo, /proc/loadavg]
    timeout_seconds: 30
policy:
  rules:
    # Without this rule these would wait for approval, like any other write.
    - {name: no-reboots, tools: [shell], arguments: {command: '\b(reboot|shutdown|poweroff)\b'}, action: deny}
