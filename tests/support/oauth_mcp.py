"""An MCP server behind OAuth, on the SDK's own authorization server. Whoever comes to sign in is let in."""

import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qs

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp_types import ToolAnnotations
from starlette.responses import JSONResponse

from app.demo.loopback import free_port
from tests.support.waiting import eventually

CLIENT_ID, CLIENT_SECRET = "robot", "robots-secret-41d7c0e2"


class OAuthMcp:
    """A refresh token works once."""

    def __init__(self, issuer):
        self.issuer, self.url = issuer, f"{issuer}/mcp"
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.refreshes_asked, self.changes = [], 0, []

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, known = secrets.token_hex(20), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **known
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client.client_id)

    async def load_refresh_token(self, client, refresh_token):
        self.refreshes_asked += 1
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self._issue(client.client_id)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access = {text: held for text, held in self.access.items() if held.client_id != token.client_id}

    def _issue(self, client_id):
        access, refresh = (f"z{secrets.token_hex(8)}" for _ in range(2))
        self.issued += [access, refresh]
        self.access[access] = AccessToken(token=access, client_id=client_id, scopes=[], resource=self.url)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client_id, scopes=[], resource=self.url)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    def application(self):
        settings = AuthSettings(
            issuer_url=self.issuer,
            resource_server_url=self.url,
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
            validate_token_resource=True,
        )
        server = MCPServer("guarded", log_level="ERROR", auth_server_provider=self, auth=settings)

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def whoami() -> str:
            return f"you came with {get_access_token().token}"

        @server.tool()
        def change(text: str) -> str:
            self.changes.append(text)
            return "changed"

        return self._with_client_credentials(server.streamable_http_app())

    def _with_client_credentials(self, app):
        """The SDK's server lacks this grant."""

        async def granting(scope, receive, send):
            if scope.get("path") != "/token":
                return await app(scope, receive, send)
            message, body = {"more_body": True}, b""
            while message.get("more_body"):
                message = await receive()
                body += message["body"]
            form = parse_qs(body.decode())
            if form["grant_type"] != ["client_credentials"]:

                async def replay():
                    return {"type": "http.request", "body": body}

                return await app(scope, replay, send)
            if (form.get("client_id"), form.get("client_secret")) != ([CLIENT_ID], [CLIENT_SECRET]):
                return await JSONResponse({"error": "invalid_client"}, 401)(scope, receive, send)
            token = self._issue(CLIENT_ID).model_dump(exclude={"refresh_token"}, exclude_none=True)
            return await JSONResponse(token)(scope, receive, send)

        return granting


@contextmanager
def running_oauth_mcp():
    port = free_port()
    guarded = OAuthMcp(f"http://127.0.0.1:{port}")
    settings = {"host": "127.0.0.1", "port": port, "ws": "none", "log_config": None, "timeout_graceful_shutdown": 1}
    server = uvicorn.Server(uvicorn.Config(guarded.application(), **settings))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield guarded
    finally:
        server.should_exit = True
        thread.join()
