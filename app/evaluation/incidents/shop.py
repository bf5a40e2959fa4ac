"""An incident in the sample shop."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.demo.shop import running_shop, shop_toolset
from app.evaluation.incident import Incident, Scene
from app.evaluation.systems.lab import Lab


@contextmanager
def _bad_release(_: Lab) -> Iterator[Scene]:
    with running_shop(broken=True) as shop:

        def customers_can_pay() -> bool:
            shop.wait_for_customers()
            return shop.current.failed == 0

        yield Scene({"shop": shop_toolset(shop.url)}, customers_can_pay)


INCIDENTS = (
    Incident(
        "bad-release",
        "Checkouts are failing",
        "Customers get HTTP 500 when they try to pay.",
        _bad_release,
        cause=(r"2\.4\.0", r"currenc|KeyError"),
    ),
)
