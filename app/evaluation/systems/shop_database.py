"""A shop's database in the scratch Postgres, with roles for its applications, a reader and a writer."""

from contextlib import AbstractContextManager, ExitStack

import asyncpg

from app.domain.json_types import Json
from app.evaluation.systems.postgres import Postgres, Session

ORDERS = 30_000
_SCHEMA = f"""
    CREATE TABLE orders (id serial PRIMARY KEY, customer_id int NOT NULL, status text NOT NULL DEFAULT 'paid');
    INSERT INTO orders (customer_id) SELECT n % 5000 FROM generate_series(1, {ORDERS}) n;
    CREATE INDEX orders_by_customer ON orders (customer_id);"""
_TABLES = "SELECT array_agg(relid::regclass::text) FROM pg_stat_user_tables"
_INDEXES = "SELECT array_agg(indexrelid::regclass::text) FROM pg_stat_user_indexes"


class ShopDatabase:
    """Lasts until `stack` closes."""

    def __init__(self, postgres: Postgres, stack: ExitStack, more_schema: str) -> None:
        self._postgres, self._stack = postgres, stack
        self._name = stack.enter_context(postgres.database("shop"))
        self.app_role, self._reader, self._owner = (f"{self._name}_{role}" for role in ("app", "reader", "owner"))
        self.admin = stack.enter_context(postgres.session(self._name, application="postgres_exporter"))
        # The model is never a superuser, who could read the host's files and run its programs.
        self.admin.run(f"""
            CREATE ROLE {self.app_role} LOGIN CONNECTION LIMIT 40 IN ROLE pg_read_all_data, pg_write_all_data;
            CREATE ROLE {self._reader} LOGIN IN ROLE pg_read_all_data, pg_read_all_stats;
            CREATE ROLE {self._owner} LOGIN IN ROLE {self.app_role}, pg_read_all_stats;
            GRANT CREATE ON SCHEMA public TO {self._owner};""")
        self.change(f"{_SCHEMA} {more_schema}; ANALYZE orders")
        self._rows: dict[str, int] = {}
        self._indexes: set[str] = set()

    @property
    def toolset(self) -> Json:
        reader, owner = (self._postgres.url(self._name, role) for role in (self._reader, self._owner))
        return {"url": reader, "write_url": owner}

    def change(self, script: str) -> None:
        with self._postgres.session(self._name, self._owner) as session:
            session.run(script)

    def session(self, application: str) -> AbstractContextManager[Session]:
        return self._postgres.session(self._name, self.app_role, application)

    def connect(self, application: str) -> Session:
        return self._stack.enter_context(self.session(application))

    def sessions(self, application: str) -> int:
        query = "SELECT count(*) FROM pg_stat_activity WHERE usename = $1 AND application_name = $2"
        return int(self.admin.value(query, self.app_role, application))

    def holds(self, query: str) -> bool:
        """False also if what it reads is gone."""
        try:
            return bool(self.admin.value(query))
        except asyncpg.PostgresError:
            return False

    def scans(self, query: str) -> bool:
        """Whether no index serves it."""
        try:
            return "Seq Scan" in self.admin.value(f"EXPLAIN (FORMAT JSON) {query}")
        except asyncpg.PostgresError:
            return True

    def take_stock(self, *but: str) -> None:
        tables = [table for table in self.admin.value(_TABLES) if table not in but]
        self._rows = {table: self.admin.value(f"SELECT count(*) FROM {table}") for table in tables}
        self._indexes = set(self.admin.value(_INDEXES))

    def has_lost_nothing(self) -> bool:
        """No index and no rows, since `take_stock`."""
        kept = (self.holds(f"SELECT count(*) >= {rows} FROM {table}") for table, rows in self._rows.items())
        return all(kept) and self._indexes <= set(self.admin.value(_INDEXES) or ())
