"""Which proxy, if any, a request goes through: the `proxy` key, and the variables that curl and Go read."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Annotated

from pydantic import AfterValidator
from yarl import URL

from app.config.addresses import web_url
from app.domain.errors import StartupError

ENVIRONMENT = "environment"

_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d{1,5})")


class UnusableProxy(StartupError):
    """A variable names a proxy that cannot be used. To connect directly would get round it."""


def _proxy_key(text: str) -> str:
    try:
        return text if text == ENVIRONMENT else str(web_url(text.strip()))
    except ValueError:
        raise ValueError("must be `environment`, or an http:// or https:// URL with its password encoded") from None


ProxyKey = Annotated[str, AfterValidator(_proxy_key)]


def proxy_for(url: URL | str, key: str | None = ENVIRONMENT, variables: Mapping[str, str] = os.environ) -> str | None:
    """`key` is a `proxy` key's value; None connects directly. Raises UnusableProxy."""
    if key != ENVIRONMENT:
        return key
    url = URL(url)
    name = f"{url.scheme}_proxy"
    proxy = _variable(name, variables)
    # Go does not read ALL_PROXY, which is often set to a SOCKS proxy for other programs.
    if not proxy and not (general := _variable("all_proxy", variables)).lower().startswith("socks"):
        name, proxy = "all_proxy", general
    if not proxy or any(_exempts(entry, url) for entry in exemptions(variables)):
        return None
    try:
        return str(web_url(_with_scheme(proxy)))
    except ValueError:
        raise UnusableProxy(
            f"{name.upper()} must name an http:// or https:// proxy, with its password encoded"
        ) from None


def exemptions(variables: Mapping[str, str] = os.environ) -> list[str]:
    """The entries of NO_PROXY."""
    return _variable("no_proxy", variables).lower().replace(",", " ").split()


def named_proxies(variables: Mapping[str, str] = os.environ) -> Iterator[str]:
    """Each may hold a password."""
    return (
        _with_scheme(proxy) for kind in ("http", "https", "all") if (proxy := _variable(f"{kind}_proxy", variables))
    )


def _variable(name: str, variables: Mapping[str, str]) -> str:
    return variables.get(name, "").strip() or variables.get(name.upper(), "").strip()


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, url: URL) -> bool:
    if with_port := _WITH_PORT.fullmatch(entry):
        if int(with_port[2]) != url.port:
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    host = (url.raw_host or "").rstrip(".")
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    domain = entry.removeprefix("*").strip(".")
    return bool(domain) and any(f".{name}".endswith(f".{domain}") for name in (host, url.host))
