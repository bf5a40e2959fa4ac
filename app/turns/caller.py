from dataclasses import dataclass

from app.config.access import Role
from app.errors import Forbidden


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
    def only_requested_by(self) -> str | None:
        """The one requester whose things this caller may see, or None for the whole tenant."""
        return None if self.has("approve") else self.name
