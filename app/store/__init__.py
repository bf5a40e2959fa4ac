"""All that talks to Inquest's own Postgres: the schema, the queries by table, commits, jobs and notices."""
