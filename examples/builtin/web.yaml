toolsets:
  web:
    allowed_hosts: [kubernetes.io, "*.postgresql.org", "{{ env.WIKI_HOST }}"]
