"""What is known of public models: LiteLLM's bundled table, read without importing LiteLLM."""

from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path

import orjson

from app.domain.json_types import Json

_TABLE = "litellm/model_prices_and_context_window_backup.json"


def look_up(model_ids: Iterable[str]) -> dict[str, Json]:
    """Each id's entry, empty for an unknown model."""
    table = orjson.loads(Path(str(distribution("litellm").locate_file(_TABLE))).read_bytes())
    # Entries kept from the parsed table would stop Python from freeing its memory, so they are parsed anew.
    wanted = orjson.dumps({model_id: _entry(table, model_id) for model_id in model_ids})
    del table
    entries: dict[str, Json] = orjson.loads(wanted)
    return entries


def _entry(table: dict[str, Json], model_id: str) -> Json:
    provider, _, name = model_id.replace("/responses/", "/").partition("/")
    for key in (model_id, f"{provider.removesuffix('_chat')}/{name}", name):
        entry = table.get(key, {})
        entry = table.get(entry.get("alias_of", ""), entry)
        # Another provider's model of the same name has other limits and prices.
        if entry and (key != name or entry.get("litellm_provider", "").startswith(provider)):
            return entry
    return {}
