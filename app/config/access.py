from typing import Literal

from pydantic import SecretStr

from app.config.base import Section

Role = Literal["ask", "approve", "admin"]


class KeyConfig(Section):
    name: str
    key: SecretStr
    roles: frozenset[Role]
    tenant: str = "default"
    tools: tuple[str, ...] = ("*",)


class AuthConfig(Section):
    keys: tuple[KeyConfig, ...] = ()
