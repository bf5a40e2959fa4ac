"""What a tenant's model calls have cost today, by UTC."""

from app.store.database import Database

_TODAY = "(now() AT TIME ZONE 'UTC')::date"

# A part of the commit statement. In order, so that two replicas' commits cannot deadlock.
ADD_COSTS = f"""
    INSERT INTO daily_costs (tenant, day, cost)
    SELECT tenant, {_TODAY}, sum(cost) FROM json_to_recordset({{rows}}) AS r(turn_id uuid, tenant text, cost float)
    WHERE turn_id = ANY(ARRAY(SELECT id FROM won)) GROUP BY tenant ORDER BY tenant
    ON CONFLICT (tenant, day) DO UPDATE SET cost = daily_costs.cost + EXCLUDED.cost"""


async def spent_today(database: Database, tenant: str) -> float:
    rows = await database.fetch(f"SELECT cost FROM daily_costs WHERE tenant = $1 AND day = {_TODAY}", tenant)
    return float(rows[0]["cost"]) if rows else 0
