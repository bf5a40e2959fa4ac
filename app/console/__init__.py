"""The web console: static files that use only the public API."""

import mimetypes
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

CONTENT_SECURITY_POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self'",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        # A page that could frame the console could trick someone into pressing Approve.
        "frame-ancestors 'none'",
        # With no policy allowed, the browser refuses innerHTML and every other way from a string to markup.
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    ]
)

HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    # File names carry no version, so a browser must revalidate or it would mix modules of two releases.
    "Cache-Control": "no-cache",
}


class ConsoleFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def mount_console(app: FastAPI) -> None:
    """Serves the page at `/` and its files under `/console/`. They hold no data, so they need no key."""
    # Browsers refuse a module of any other type, and some systems' tables say text/plain.
    for suffix in (".js", ".mjs"):
        mimetypes.add_type("text/javascript", suffix)
    files = ConsoleFiles(directory=Path(__file__).parent / "static")

    async def page(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    async def signed_in(request: Request) -> Response:
        """OAuth sends the browser back with no key, so the page is given the answer and posts it."""
        answer = urlencode({"issuer": request.path_params["issuer"], "answer": request.url.query})
        return RedirectResponse(f"../../#/toolsets?{answer}", 303, HEADERS | {"Cache-Control": "no-store"})

    app.add_route("/", page, methods=["GET"], include_in_schema=False)
    app.add_route("/console/signed-in/{issuer}", signed_in, methods=["GET"], include_in_schema=False)
    app.mount("/console", files, name="console")
