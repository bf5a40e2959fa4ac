# Writes use a role of their own, which may do only what you would approve:
#   CREATE ROLE inquest_writer LOGIN PASSWORD '...' IN ROLE pg_read_all_stats, pg_signal_backend;
#   GRANT SELECT, UPDATE, DELETE ON the tables that may be mended TO inquest_writer;
toolsets:
  postgres:
    url: "{{ env.SHOP_DATABASE_URL }}"
    write_url: "{{ env.SHOP_DATABASE_WRITE_URL }}"
    writes: [cancel, terminate, execute]
    # An index on a large table takes a while.
    timeout_seconds: 900
