# Connect as a role that can only look:
#   CREATE ROLE inquest_reader LOGIN PASSWORD '...' IN ROLE pg_monitor;
#   GRANT SELECT ON the tables that the model may read TO inquest_reader;
toolsets:
  postgres:
    url: "{{ env.SHOP_DATABASE_URL }}"
    statement_timeout_seconds: 10
