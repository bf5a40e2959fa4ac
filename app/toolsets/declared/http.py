"""An `http` tool."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from yarl import URL

from app.config.http import HttpConfig
from app.config.toolsets import ToolsetConfig
from app.domain.json_types import Json
from app.templating.json_values import LEFT_OUT, json_value, map_leaves
from app.templating.template import Rendered, UnusableValue, as_text, compile_template
from app.templating.url import build_url
from app.tools.tool import Call, Outcome
from app.toolsets.declared.reply import ReplyReader
from app.toolsets.http_client import Request, outcome_of, trusting, whole_outcome_of
from app.toolsets.supplies import Supplies

_WITHOUT_BODY = ("GET", "HEAD", "OPTIONS", "DELETE")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# Out of the definition unless they are set, so that an upgrade voids no approval.
_LATER_KEYS = {"query", "body", "filter", "reply_headers"}


class HttpAction:
    """Builds the request from the templates and the arguments, and sends it."""

    description = ""

    def __init__(
        self, http: HttpConfig, schema: Json, toolset: ToolsetConfig, supplies: Supplies, *, is_plan: bool
    ) -> None:
        self.schema, config = schema, toolset.config
        self._http, self._config, self._http_client = http, config, supplies.http_client
        self._url = http.url_template
        self._headers = {name: compile_template(source) for name, source in http.headers.items()}
        templates = [template for _, template in http.templates()]
        self._placed = {name for template in templates for name in template.variables}
        self._env = supplies.variables_named(name for template in templates for name in template.env_names)
        self._rest_is_body = http.method not in _WITHOUT_BODY and "body" not in http.model_fields_set
        self._reader = ReplyReader(http, supplies.filter_slots, is_plan=is_plan)
        # What a filter leaves out must not come back as a file.
        self._keeps_body = not is_plan and not http.filter
        self._tls, self._proxy = trusting(http.ca_file), toolset.proxy
        self._redactor, self._most_bytes = supplies.redactor, supplies.most_argument_bytes
        unused = _LATER_KEYS - http.model_fields_set
        self.definition = [http.model_dump(exclude={"ca_file", *unused}), self._env, *filter(None, [toolset.proxy])]
        self._constant_headers = {
            name: _header_value(template.render({}, self._env, config))
            for name, template in self._headers.items()
            if not template.variables
        }
        named = {name.lower() for name in http.headers}
        self._body_headers = {} if "content-type" in named else {"Content-Type": "application/json"}
        # A server that saw the key on the plan could answer the write with the plan's reply.
        self._sends_attempt_id = not is_plan and "idempotency-key" not in named

    def describe(self, arguments: Json) -> str:
        """Headers are shown only where an argument goes into them."""
        url, headers, body = self._parts(arguments)
        shown = str(url.with_user(None) if url.raw_user or url.raw_password else url)
        lines = [f"{self._http.method} {shown}", *(f"{name}: {value}" for name, value in headers.items())]
        if body and body != b"{}":
            lines.append(body.decode())
        return self._redactor.hide(("\n" if headers else " ").join(lines))

    def address(self, arguments: Json) -> str:
        url, _, _ = self._parts(arguments)
        return self._redactor.hide(f"{url.origin()}{url.raw_path}")

    def request(self, arguments: Json) -> Request:
        url, headers, body = self._parts(arguments)
        headers |= self._constant_headers | (self._body_headers if body else {})
        return Request(self._http.method, url, headers, body, self._tls, self._proxy)

    async def run(self, arguments: Json, call: Call) -> Outcome:
        request = self.request(arguments)
        if self._sends_attempt_id:
            request = replace(request, headers={**request.headers, "Idempotency-Key": str(call.attempt_id)})

        async def read(response: aiohttp.ClientResponse) -> Outcome:
            if self._keeps_body:
                reply = await whole_outcome_of(response, call.effect)
            else:
                reply = await outcome_of(response, call.effect, self._reader.half_bytes)
            return await self._reader.result(reply, response.headers, call.effect)

        return await self._http_client.exchange(request, call.effect, read)

    def _parts(self, arguments: Json) -> tuple[URL, dict[str, str], bytes | None]:
        """The URL, the headers that depend on arguments, and the body."""
        if self._most_bytes and len(orjson.dumps(arguments)) > self._most_bytes:
            raise UnusableValue(f"they may have {self._most_bytes:,} bytes")
        values = arguments | self._http.fixed
        try:
            url = build_url(self._url.render(values, self._env, self._config))
        except ValueError as error:
            raise UnusableValue(f"they do not make a valid URL: {error}") from None
        headers = {
            name: value
            for name, template in self._headers.items()
            if template.variables and (value := _header_value(template.render(values, self._env, self._config)))
        }
        rest = {name: value for name, value in values.items() if name not in self._placed}
        url = _with_query(url, self._filled(self._http.query, values))
        if self._rest_is_body:
            return url, headers, orjson.dumps(rest)
        if taken := rest.keys() & self._http.query.keys():
            raise UnusableValue(f"{min(taken)} is set by the tool itself")
        body = LEFT_OUT if self._http.body is None else self._filled(self._http.body, values)
        return _with_query(url, rest), headers, None if body is LEFT_OUT else orjson.dumps(body)

    def _filled(self, templates: object, values: Json) -> Any:
        def fill(leaf: object, _: object) -> object:
            if not isinstance(leaf, str):
                return leaf
            return json_value(compile_template(leaf).render(values, self._env, self._config))

        return map_leaves(templates, fill)


def _header_value(rendered: Rendered) -> str:
    for value in rendered.values:
        if value.sources and _CONTROL.search(value.text or ""):
            raise UnusableValue(f"{value.label} goes into a header, so it cannot hold a line break or a control code")
    # What is left is the operator's: a token from a mounted file often ends with a newline.
    return _CONTROL.sub("", rendered.text).strip()


def _with_query(url: URL, values: Json) -> URL:
    if url.raw_query_string and (taken := values.keys() & url.query.keys()):
        raise UnusableValue(f"{min(taken)} is set by the tool itself")
    pairs = [
        (name, as_text(item))
        for name, value in values.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    if not pairs:
        return url
    separator = "&" if url.raw_query_string else "?"
    return URL(f"{url}{separator}{urlencode(pairs, quote_via=quote)}", encoded=True)
