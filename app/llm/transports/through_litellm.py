"""The `litellm` transport, which also carries `responses` where Inquest's own cannot."""

import asyncio
import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any

import aiohttp
import orjson
from yarl import URL

from app.config.proxies import proxy_for
from app.domain.json_types import Json
from app.llm.faults import Fault, fault_of_status, with_notes
from app.llm.profile import Profile
from app.llm.route import OLLAMA
from app.llm.stream.assembler import Assembler
from app.llm.transports.references import tame_references

# Without these, importing LiteLLM calls the network and reads `.env`.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


# The finish reasons that LiteLLM has looked up for the call that this task is making.
_reasons_seen: ContextVar[set[str]] = ContextVar("reasons_seen")


def _import_litellm() -> Any:
    import litellm

    chunk_types: Any = litellm.types.utils
    translate = chunk_types.map_finish_reason

    def note_and_translate(finish_reason: str) -> Any:
        """LiteLLM turns `error` and every unknown word into `stop`. Only here can the provider's own be seen."""
        _reasons_seen.get(set()).add(finish_reason)
        return translate(finish_reason)

    chunk_types.map_finish_reason = note_and_translate
    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True
    return litellm


@cache
def _loading() -> Future[Any]:
    """The import takes seconds. It has a thread of its own, so that waiting turns do not fill the loop's pool."""
    os.environ.update(_OFFLINE)
    executor = ThreadPoolExecutor(1, "import-litellm")
    loading = executor.submit(_import_litellm)
    executor.shutdown(wait=False)
    return loading


async def choose_proxy(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Middleware that overrules LiteLLM's own reading of the proxy variables, which knows no ranges or ports."""
    proxy = proxy_for(request.url)
    request.update_proxy(URL(proxy) if proxy else None, None, None)
    return await send(request)


class LiteLLMTransport:
    """Calls any provider that LiteLLM knows. LiteLLM is imported when it is first needed."""

    def __init__(self, profile: Profile, session: aiohttp.ClientSession) -> None:
        config = profile.config
        route = "responses" if profile.uses_responses_api else ""
        self._arguments: Json = {
            "model": "/".join(filter(None, (profile.provider, route, profile.model.removeprefix("responses/")))),
            "api_base": profile.api_base,
            "api_key": config.api_key and config.api_key.get_secret_value(),
            "shared_session": session,
            "max_retries": 0,
        }
        self._headers = config.extra_headers
        if profile.provider == OLLAMA:
            self._arguments["num_ctx"] = profile.context_window

    async def prepare(self) -> None:
        if not _loading().done():
            await asyncio.shield(asyncio.wrap_future(_loading()))

    async def stream(self, payload: Json, assembler: Assembler) -> None:
        litellm = _loading().result()
        # LiteLLM changes what it is given, and the tools and messages are shared with other requests.
        arguments = self._arguments | orjson.loads(orjson.dumps(payload))
        tame_references(arguments)
        reasons: set[str] = set()
        _reasons_seen.set(reasons)
        try:
            stream = await litellm.acompletion(**arguments, extra_headers=dict(self._headers) or None)
            try:
                async for chunk in stream:
                    assembler.feed(chunk.model_dump(exclude_none=True))
            finally:
                await stream.aclose()
        except Fault:
            raise
        except Exception as error:
            raise _as_fault(error) from error
        # LiteLLM's chunks say `stop` for a stream that merely ended.
        received = stream.received_finish_reason or stream.intermittent_finish_reason
        if not received:
            raise Fault("the stream ended before the reply did", transient=True)
        for reason in (*sorted(reasons), received):
            assembler.feed({"choices": [{"finish_reason": reason}]})


def _as_fault(error: Exception) -> Fault:
    error = getattr(error, "original_exception", None) or error
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):
        return Fault(f"{type(error).__name__}: {error}", transient=True)
    headers = getattr(error, "litellm_response_headers", None) or {}
    reason = with_notes(str(error), getattr(error, "body", None))
    return fault_of_status(status, reason, {name.lower(): value for name, value in headers.items()})
