"""Gives each turn the toolsets of its tenant's runners."""

from collections.abc import Callable, Sequence

from app.config.access import AuthConfig
from app.runners.messages import Offer
from app.runners.naming import name_toolsets
from app.runners.remote_toolset import RemoteToolset
from app.store import runners
from app.store.database import Database
from app.store.runner_orders import Orders
from app.tools.tool import Toolset


class RunnerSource:
    """A runner's tools stay listed while it is offline, so that a blink voids no approval. They go with its key."""

    def __init__(
        self, database: Database, auth: AuthConfig, configured: Sequence[Toolset], hooked: Callable[[Toolset], Toolset]
    ) -> None:
        self._database = database
        self._auth = auth
        self._configured = configured
        self._hooked = hooked
        # By tenant: the digests of the offers, and the toolsets that were made of them.
        self._made: dict[str, tuple[dict[str, str], list[Toolset]]] = {}

    async def toolsets_for(self, tenant: str, caller: str) -> Sequence[Toolset]:
        if not (names := self._auth.runners_of(tenant)):
            return ()
        digests = await runners.digests(self._database, tenant, names)
        if self._is_outdated(tenant, digests):
            rows = await runners.named(self._database, tenant, names)
            # Another turn may have made them meanwhile.
            if self._is_outdated(tenant, digests := {row["name"]: row["digest"] for row in rows}):
                offers = {row["name"]: Offer.model_validate_json(row["offer"]) for row in rows}
                self._made[tenant] = digests, self._toolsets(tenant, offers)
        return self._made[tenant][1]

    def _is_outdated(self, tenant: str, digests: dict[str, str]) -> bool:
        return tenant not in self._made or self._made[tenant][0] != digests

    def _toolsets(self, tenant: str, offers: dict[str, Offer]) -> list[Toolset]:
        taken = {tool.name for toolset in self._configured for tool in toolset.tools()}
        return [
            self._hooked(RemoteToolset(named, Orders(self._database, tenant, named.runner)))
            for named in name_toolsets(offers, taken)
        ]
