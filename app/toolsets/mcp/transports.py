"""Opens one session with an MCP server, and describes why one ended."""

import logging
import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial
from typing import Any, Literal

import httpx2
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, ClientCredentialsAuth
from mcp.client.session import MessageHandlerFnT
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from app.artifacts.outcomes import redacted
from app.config.mcp import McpServerConfig
from app.config.proxies import proxy_for
from app.redaction.redactor import Redactor
from app.tools.tool import Outcome
from app.toolsets.mcp.tolerance import Tolerance
from app.toolsets.process import OutputPipe, minimal_environment

log = logging.getLogger(__name__)

_MAX_EVENT_BYTES = 32 * 1024 * 1024
_LINE_BYTES = 16_384
_REASON_CHARS = 300
_HIDDEN_TOKENS = 4


class Transport:
    """Connects to a server over stdio or HTTP, and keeps what would explain a failure."""

    def __init__(
        self,
        name: str,
        config: McpServerConfig,
        tls: ssl.SSLContext | Literal[True],
        redactor: Redactor,
        *,
        auth: httpx2.Auth | None = None,
        network: Callable[[], httpx2.AsyncBaseTransport] | None = None,
    ) -> None:
        """`auth` gives a person's tokens, and `network` carries every request in place of the default transport."""
        self._name, self._config, self._redactor = name, config.config, redactor
        self._proxy = config.proxy
        self._tolerance = Tolerance(name)
        self._tls = ssl.create_default_context() if tls is True else tls
        self._partial_line = b""
        # What the SDK's errors leave out: an HTTP status, or a process's last words.
        self._clue = ""
        self._network = network
        self._auth = auth or self._client_credentials()
        self._sent_tokens: deque[str] = deque(maxlen=_HIDDEN_TOKENS)
        # Hides the latest OAuth tokens, which no config holds.
        self.tokens = Redactor(())

    def _client_credentials(self) -> httpx2.Auth | None:
        if not ((oauth := self._config.oauth) and oauth.issuer and oauth.client_id and oauth.client_secret):
            return None
        return ClientCredentialsAuth(
            self._config.url,
            issuer=oauth.issuer,
            client_id=oauth.client_id,
            client_secret=oauth.client_secret.get_secret_value().strip(),
            scopes=oauth.scopes or (),
            http_client_factory=partial(self._client_for, oauth.issuer),
        )

    async def without_tokens(self, outcome: Outcome, tenant: str) -> Outcome:
        return await redacted(outcome, self.tokens, tenant) if self._sent_tokens else outcome

    @asynccontextmanager
    async def session(self, on_message: MessageHandlerFnT) -> AsyncIterator[Client]:
        config, self._clue = self._config, ""
        async with AsyncExitStack() as stack:
            streams: Any
            if config.mode == "stdio":
                errors = OutputPipe(stack.enter_context(ExitStack()), self._log_errors)
                env = minimal_environment() | config.env
                process = StdioServerParameters(
                    command=config.command, args=list(config.args), env=env, cwd=config.working_directory
                )
                streams = stdio_client(process, errlog=errors.write_end)
            elif config.mode == "sse":
                streams = sse_client(
                    config.url, httpx_client_factory=self._http_client, max_sse_event_size=_MAX_EVENT_BYTES
                )
            else:
                streams = streamable_http_client(
                    config.url,
                    http_client=await stack.enter_async_context(self._http_client()),
                    max_sse_event_size=_MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,
                )
            # A result that does not fit its output schema is still the result of a call that ran.
            async with Client(
                streams,
                mode="legacy" if config.mode == "sse" else "auto",
                message_handler=on_message,
                validate_tool_results=False,
                cache=None,
                middleware=[self._tolerance],
            ) as client:
                yield client

    def _http_client(self, headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        return self._client_for(
            self._config.url,
            headers={name: value.strip() for name, value in self._config.headers.items()},
            auth=self._auth,
            event_hooks={"request": [self._note_token], "response": [self._note_status]},
        )

    def _client_for(self, url: str, **options: Any) -> httpx2.AsyncClient:
        """No pooled connections: a write on one that the server had just closed would have an unknown outcome."""
        return httpx2.AsyncClient(
            transport=self._network() if self._network else None,
            timeout=httpx2.Timeout(None, connect=15),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            verify=self._tls,
            proxy=proxy_for(url, self._proxy),
            trust_env=False,
            **options,
        )

    async def _note_token(self, request: httpx2.Request) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._auth and token and token not in self._sent_tokens:
            self._sent_tokens.append(token)
            self.tokens = Redactor(self._sent_tokens)

    async def _note_status(self, response: httpx2.Response) -> None:
        self._clue = self._hide(f"HTTP {response.status_code} {response.reason_phrase}") if response.is_error else ""

    def _hide(self, text: str) -> str:
        return self.tokens.hide(self._redactor.hide(text))

    def _log_errors(self, chunk: bytes) -> None:
        """By whole lines, so that a secret is not cut in two before it is hidden."""
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        self._partial_line = self._partial_line[:_LINE_BYTES]
        for line in filter(bytes.strip, lines):
            self._clue = self._redactor.hide(line.decode(errors="replace")).strip()[:_LINE_BYTES]
            log.debug("MCP server %s: %s", self._name, self._clue)

    def explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if (
            isinstance(error, AuthorizationRequiredError)
            and self._config.oauth
            and self._config.oauth.grant == "authorization_code"
        ):
            return "its owner must sign in to it again"
        if isinstance(error.__cause__, httpx2.TransportError):
            error = error.__cause__
        if isinstance(error, TimeoutError):
            cause = "it did not answer in time"
        elif isinstance(error, OSError) and self._config.mode == "stdio":
            cause = f"{self._config.command} could not be started: {error.strerror}"
        elif isinstance(error, httpx2.HTTPStatusError):
            cause = "it refused the connection"
        else:
            cause = self._hide(str(error)).partition("\n")[0] or type(error).__name__
        if self._proxy and isinstance(error, httpx2.ProxyError | httpx2.ConnectError):
            cause = f"with `proxy` set, {cause}"
        return cause[:_REASON_CHARS] + (f" ({self._clue[:_REASON_CHARS]})" if self._clue else "")
