"""Works out what a reply cost, from configured or known prices."""

import re
from dataclasses import dataclass

from app.config.models import Prices
from app.domain.json_types import Json

_LONG_PROMPT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_MILLION = 1_000_000


@dataclass(frozen=True)
class Tariff:
    """Prices by the prompt length above which they apply. It is empty when they are unknown."""

    tiers: dict[int, Prices]

    def cost(self, *, prompt: int, completion: int, cached: int, cache_written: int) -> float | None:
        if not self.tiers:
            return None
        prices = self.tiers[max((floor for floor in self.tiers if floor < prompt), default=0)]
        return (
            max(prompt - cached - cache_written, 0) * prices.input
            + cached * (prices.input if prices.cached_input is None else prices.cached_input)
            + cache_written * (prices.input if prices.cache_write is None else prices.cache_write)
            + completion * prices.output
        ) / _MILLION


def tariff_of(configured: Prices | None, known: Json) -> Tariff:
    if configured:
        return Tariff({0: configured})
    if "input_cost_per_token" not in known or "output_cost_per_token" not in known:
        return Tariff({})
    suffixes = {int(match[2]) * 1000: match[1] for key in known if (match := _LONG_PROMPT_RATE.fullmatch(key))}
    return Tariff({floor: _known_prices(known, suffix) for floor, suffix in {0: "", **suffixes}.items()})


def _known_prices(known: Json, suffix: str) -> Prices:
    keys = {
        "input": "input_cost_per_token",
        "output": "output_cost_per_token",
        "cached_input": "cache_read_input_token_cost",
        "cache_write": "cache_creation_input_token_cost",
    }
    return Prices(
        **{name: (known.get(key + suffix) or known[key]) * _MILLION for name, key in keys.items() if key in known}
    )
