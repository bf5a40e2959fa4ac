"""The job queue. This is the only package that knows PgQueuer."""
