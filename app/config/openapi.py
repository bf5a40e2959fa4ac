"""The `openapi` key of a toolset: where an API's description is, and which of its operations become tools."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from app.config.base import Section
from app.config.env import Place
from app.config.http import HeaderName, QueryTemplates, TemplateText, UrlTemplate
from app.config.parameters import sendable
from app.config.paths import ConfigPath
from app.config.reply_filter import FilterText
from app.domain.json_types import Json
from app.domain.records import Effect
from app.templating.json_values import templates_in
from app.templating.template import Template, compile_template


class OperationChoice(Section):
    """Chooses operations, and may set what their description cannot know."""

    # A glob on the `operationId`, or on the method and path, as in `GET /pets/{id}`.
    match: str = Field(min_length=1)
    name: str | None = None
    description: str | None = None
    effect: Effect | None = None
    idempotent: bool = False
    tags: tuple[str, ...] = ()
    fixed: Annotated[Json, AfterValidator(sendable)] = Field({})
    filter: FilterText | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_glob(cls, data: object) -> object:
        return {"match": data} if isinstance(data, str) else data


class OpenApiConfig(Section):
    """An API's description, with the address and credentials that its calls use."""

    path: ConfigPath | None = None
    url: UrlTemplate | None = None
    inline: Json | None = None
    # The description's own `servers` are never used: it could send the credentials anywhere.
    base_url: UrlTemplate
    headers: dict[HeaderName, TemplateText] = Field({})
    query: QueryTemplates = Field({})
    reply_headers: tuple[HeaderName, ...] = ("Link", "X-Total-Count")
    ca_file: ConfigPath | None = None
    operations: tuple[OperationChoice, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if sum(source is not None for source in (self.path, self.url, self.inline)) != 1:
            raise ValueError("give exactly one of `path`, `url` and `inline`")
        if "?" in self.base_url or "#" in self.base_url:
            raise ValueError("`base_url` takes no query; put that in `query`")
        for place, template in self.templates():
            if template.variables:
                raise ValueError(f"`{place[0]}` uses {template.variables[0]}, but can read only `env` and `config`")
        return self

    def templates(self) -> Iterator[tuple[Place, Template]]:
        for key in ("url", "base_url"):
            if source := getattr(self, key):
                yield (key,), compile_template(source, for_url=True)
        for key in ("headers", "query"):
            yield from templates_in(getattr(self, key), (key,))
