"""The `litellm` and `responses` transports."""

import asyncio
import os
from functools import cache
from typing import Any

from app.jsontypes import Json
from app.llm.assembler import Assembler
from app.llm.faults import Fault, fault_of_status
from app.llm.profile import OLLAMA, Profile

# Without these, importing LiteLLM calls the network and reads `.env`.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


@cache
def _import_litellm() -> Any:
    os.environ.update(_OFFLINE)
    import litellm

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True
    return litellm


class LiteLLMTransport:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._litellm: Any = None

    async def prepare(self) -> None:
        if self._litellm is None:
            self._litellm = await asyncio.to_thread(_import_litellm)

    async def stream(self, payload: Json, assembler: Assembler) -> None:
        try:
            stream = await self._litellm.acompletion(**self._arguments(payload))
            try:
                async for chunk in stream:
                    assembler.feed(chunk.model_dump(exclude_none=True))
            finally:
                await stream.aclose()
        except Fault:
            raise
        except Exception as error:
            headers = getattr(error, "litellm_response_headers", None) or {}
            raise fault_of_status(getattr(error, "status_code", 500), str(error), headers) from error

    def _arguments(self, payload: Json) -> Json:
        profile, config = self._profile, self._profile.config
        route = "responses" if profile.transport == "responses" else ""
        arguments: Json = {
            "model": "/".join(filter(None, (profile.provider, route, profile.model))),
            "api_base": config.api_base,
            "api_key": config.api_key and config.api_key.get_secret_value(),
            "max_retries": 0,
        }
        if profile.provider == OLLAMA:
            arguments["num_ctx"] = profile.context_window
        return arguments | payload
