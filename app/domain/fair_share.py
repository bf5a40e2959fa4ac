"""How tenants share a limit that is the whole service's."""

from collections.abc import Mapping


def has_room(limit: int, used: Mapping[str, int], tenant: str) -> bool:
    """Any tenant may fill what is free. Once it is full, only one that holds less than an equal share gets more."""
    if sum(used.values()) < limit:
        return True
    sharers = 1 + sum(count > 0 for other, count in used.items() if other != tenant)
    return used.get(tenant, 0) < limit // sharers
