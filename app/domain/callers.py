from dataclasses import dataclass

from app.config.access import Role
from app.domain.errors import Forbidden
from app.store.paging import Scope


@dataclass(frozen=True)
class Caller:
    """Who is behind a request, as its credential says."""

    name: str
    tenant: str
    roles: frozenset[Role]
    tools: tuple[str, ...] = ("*",)

    def has(self, role: Role) -> bool:
        return role in self.roles or "admin" in self.roles

    def require(self, role: Role, action: str) -> None:
        if not self.has(role):
            raise Forbidden(f"{action} needs the {role} role")

    @property
    def scope(self) -> Scope:
        """What this caller may read."""
        return Scope(self.tenant, None if self.has("approve") else self.name)

    def require_own(self, requested_by: str, action: str) -> None:
        self.require("ask" if requested_by == self.name else "admin", action)
