"""The live processes, and what each tenant has spent."""

from sqlalchemy import (
    ARRAY,
    Boolean,
    Column,
    Date,
    Float,
    Table,
    Text,
    Uuid,
)

from app.store.tables.columns import Time, required, schema

# Each serving process, and what its config lets it do.
processes = Table(
    "processes",
    schema,
    Column("id", Uuid, primary_key=True),
    required("runs_turns", Boolean),
    required("abilities", ARRAY(Text)),
    required("seen_at", Time),
)

# In US dollars by UTC day, of the tenants that have a limit.
daily_costs = Table(
    "daily_costs",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    required("cost", Float),
)
