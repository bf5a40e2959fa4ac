from typing import Literal

from pydantic import PositiveInt, SecretStr

from app.config.base import Section


class ModelConfig(Section):
    model: str
    api_base: str | None = None
    api_key: SecretStr | None = None
    transport: Literal["direct", "responses", "litellm"] | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
