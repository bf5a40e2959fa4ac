"""The shop's services, their tables and their manifests."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from app.domain.json_types import Json

PORT = 8080
REQUESTS_PER_SECOND = 15


@dataclass(frozen=True)
class App:
    """One service, as it is when all is well."""

    name: str
    version: str
    replicas: int
    # Each path that it serves, with the services that it calls for it. A worker has none.
    routes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Its pods really run this, about once a second.
    statement: str = ""
    # The requests a second that one pod can take.
    capacity: int = 20
    megabytes: int = 180

    @property
    def settings(self) -> dict[str, str]:
        urls = {url_setting(callee): f"http://{callee}:{PORT}" for calls in self.routes.values() for callee in calls}
        return {"LOG_LEVEL": "info", **urls, **({"DB_POOL_SIZE": "1"} if self.statement else {})}


_PAGES = {"POST /checkout": ("checkout",), "GET /products": ("catalogue",), "GET /search": ("search",)}
REVIEWS = "SELECT avg(stars) FROM reviews WHERE product_id = 4711"
_ORDER = "INSERT INTO orders (customer_id) VALUES (42)"
_RESERVE = "UPDATE stock SET reserved = reserved + 1 WHERE product_id = 17"
_RATES = "SELECT currency, per_dollar FROM exchange_rates"
_SEND = (
    "UPDATE outbox SET status = 'sent', receipt = md5(id::text)"
    " WHERE id IN (SELECT id FROM outbox WHERE status = 'pending' ORDER BY id LIMIT 20)"
)
# Each comes before those that it calls.
APPS = {
    app.name: app
    for app in (
        App("storefront", "12.4.0", 3, _PAGES, capacity=60),
        App("checkout", "5.0.3", 3, {"POST /orders": ("inventory", "payments")}, _ORDER),
        App("search", "3.0.4", 2, {"GET /query": ()}, megabytes=310),
        App("catalogue", "8.1.2", 2, {"GET /items": ()}, REVIEWS, megabytes=240),
        App("inventory", "2.6.1", 2, {"POST /reservations": ()}, _RESERVE),
        App("payments", "4.7.0", 4, {"POST /charges": ()}, _RATES),
        App("mailer", "1.9.5", 1, statement=_SEND, megabytes=90),
        App("reports", "0.14.2", 1, statement="SELECT max(id) FROM orders", megabytes=120),
    )
}
SCHEMA = """
    CREATE TABLE reviews (product_id int NOT NULL, stars int NOT NULL);
    INSERT INTO reviews SELECT n % 6000, 1 + n % 5 FROM generate_series(1, 60000) n;
    CREATE INDEX reviews_product ON reviews (product_id);
    CREATE TABLE stock (product_id int PRIMARY KEY, on_hand int NOT NULL, reserved int NOT NULL DEFAULT 0);
    INSERT INTO stock SELECT n, 100000 FROM generate_series(0, 5999) n;
    CREATE TABLE exchange_rates (currency text PRIMARY KEY, per_dollar numeric NOT NULL);
    INSERT INTO exchange_rates VALUES ('USD', 1), ('EUR', 0.92), ('GBP', 0.79), ('SEK', 10.5), ('PLN', 3.98);
    CREATE TABLE outbox (id serial PRIMARY KEY, status text NOT NULL DEFAULT 'pending', body text, receipt text);
    CREATE TABLE audit_log (at timestamptz NOT NULL, actor text NOT NULL, action text NOT NULL);
    ANALYZE reviews, stock, exchange_rates"""


def url_setting(callee: str) -> str:
    return f"{callee.upper()}_URL"


def image(name: str, version: str) -> str:
    return f"registry.example/shop/{name}:{version}"


def manifests(app: App) -> dict[str, Json]:
    """By the resource that each is of."""
    labels, settings = {"app": app.name}, f"{app.name}-settings"
    metadata = {"name": app.name, "labels": labels}
    container = {
        "name": app.name,
        "image": image(app.name, app.version),
        "envFrom": [{"configMapRef": {"name": settings}}],
        "resources": {"limits": {"cpu": "1", "memory": "512Mi"}},
    }
    deployment = {
        "replicas": app.replicas,
        "selector": {"matchLabels": labels},
        "strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }
    service = {"metadata": metadata, "spec": {"selector": labels, "ports": [{"port": PORT}]}}
    return {
        "configmaps": {"metadata": {"name": settings, "labels": labels}, "data": app.settings},
        "deployments": {"metadata": metadata, "spec": deployment},
        **({"services": service} if app.routes else {}),
    }
