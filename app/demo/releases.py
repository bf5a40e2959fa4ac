"""The sample shop's releases. Each prices an order with its own code, and the newest has a real bug."""

from collections.abc import Callable
from dataclasses import dataclass

PRICES = {"kettle": 39.0, "teapot": 24.5, "mug": 9.0}
RATES = {"USD": 1.0, "EUR": 0.92, "GBP": 0.79, "SEK": 10.5}


@dataclass(frozen=True)
class Release:
    """One version of the shop, with the code that prices an order."""

    version: str
    summary: str
    total: Callable[[str, str], float]


def total_in_dollars(product: str, currency: str) -> float:
    return PRICES[product]


def total_in_local_currency(product: str, currency: str) -> float:
    # The bug: browsers send "eur", and only the default of "USD" is in capitals.
    return round(PRICES[product] * RATES[currency], 2)


GOOD = Release("2.3.1", "Cache the product list", total_in_dollars)
BAD = Release("2.4.0", "Charge in the customer's own currency", total_in_local_currency)
RELEASES = {release.version: release for release in (GOOD, BAD)}
