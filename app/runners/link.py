"""A runner's requests to the service. Each is safe to repeat, on any replica."""

import logging
import ssl
from typing import Literal

import aiohttp
import orjson
from pydantic import BaseModel
from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential
from yarl import URL

from app.config.proxies import proxy_for
from app.domain.errors import StartupError
from app.runners.messages import POLL_SECONDS

log = logging.getLogger(__name__)

# A silent replica is left for another well before an order that waits is withdrawn.
_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=3, sock_read=POLL_SECONDS + 2)
_UNAUTHORISED = (401, 403)
_NEVER_ACCEPTED = (413, 422)
_DETAIL_CHARS = 300


class Rejected(StartupError):
    """The service will never take this request."""


class _Failed(Exception):
    """Another try may work."""


class Link:
    """Posts until the service has answered. An outage is logged when it begins and when it ends."""

    def __init__(self, session: aiohttp.ClientSession, url: URL, key: str, tls: ssl.SSLContext | Literal[True]) -> None:
        self._session = session
        self._url = url
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._proxy = proxy_for(url)
        self._tls = tls
        self._has_worked = False
        self._trouble: str | None = None

    async def post(self, path: str, body: BaseModel) -> bytes:
        waits = wait_random_exponential(0.1, max=2)
        return await AsyncRetrying(retry=retry_if_exception_type(_Failed), wait=waits)(self._post_noting, path, body)

    async def _post_noting(self, path: str, body: BaseModel) -> bytes:
        try:
            answer = await self._post_once(path, body)
        except _Failed as failure:
            if self._trouble != str(failure):
                log.warning("Cannot reach the service, and will keep trying: %s", failure)
            self._trouble = str(failure)
            raise
        if self._trouble or not self._has_worked:
            log.info("Connected to %s", self._url)
        self._has_worked, self._trouble = True, None
        return answer

    async def _post_once(self, path: str, body: BaseModel) -> bytes:
        try:
            async with self._session.post(
                self._url / "v1/runners" / path,
                data=body.model_dump_json(),
                headers=self._headers,
                proxy=self._proxy,
                ssl=self._tls,
                allow_redirects=False,
                timeout=_TIMEOUT,
            ) as response:
                status, content = response.status, await response.read()
                is_ours = response.content_type.endswith("json") or status == 204
        except aiohttp.ClientHttpProxyError as error:
            raise _Failed(f"the proxy answered {error.status}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Failed(
                str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
            ) from None
        if status < 300 and is_ours:
            return content
        cause = f"{self._url} answered {status}{_detail(content)}"
        # Later on, a key that is refused may be in the middle of a rotation.
        if status in _NEVER_ACCEPTED or (status in _UNAUTHORISED and not self._has_worked):
            raise Rejected(cause)
        raise _Failed(cause)


def _detail(content: bytes) -> str:
    try:
        return f": {str(orjson.loads(content)['detail'])[:_DETAIL_CHARS]}"
    except (ValueError, LookupError, TypeError):
        return ""
