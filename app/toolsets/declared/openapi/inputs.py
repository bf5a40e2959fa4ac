"""What one operation takes: its parameters and its body, in the same terms for OpenAPI 3 and Swagger 2."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from app.domain.json_types import Json
from app.toolsets.declared.openapi.document import Document, Operation, Unusable, text_at
from app.toolsets.declared.openapi.schemas import bounded_schema

JSON = "application/json"
_MOST_PARAMETERS = 100
_PARAMETER_CHARS = 2_500
_BODY_CHARS = 12_000
_JSON_TYPE = re.compile(r"application/([\w.-]{1,80}\+)?json", re.ASCII)
_SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|"}
_SEPARATORS |= {"form": ",", "simple": ",", "spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True)
class Input:
    """One thing that a request carries."""

    # `path`, `query`, `header` or `body`; any other cannot be sent.
    place: str
    # As it is sent. For a body, its media type.
    name: str
    schema: Json
    required: bool
    # What joins a list's items, where they do not repeat the name.
    separator: str | None = None
    as_json: bool = False


def inputs_of(document: Document, operation: Operation) -> list[Input]:
    """Raises Unusable."""
    lists = [owner.get("parameters") or [] for owner in (operation.path_item, operation.fields)]
    if not all(isinstance(listed, list) and len(listed) <= _MOST_PARAMETERS for listed in lists):
        raise Unusable(f"its parameters are not a list of at most {_MOST_PARAMETERS}")
    resolved = (document.resolved(written) for listed in lists for written in listed)
    # The operation's own replace those of its path.
    parameters = {(text_at(found, "in"), text_at(found, "name")): found for found in resolved}
    inputs: list[Input] = []
    for (place, name), parameter in parameters.items():
        if place == "formData":
            raise Unusable("its body is a form, and only JSON can be sent")
        if place == "body":
            types = operation.fields.get("consumes") or document.root.get("consumes")
            content = dict.fromkeys(map(str, types), parameter) if isinstance(types, list) else {JSON: parameter}
            inputs.append(_body(document, {**parameter, "content": content}))
        elif name:
            inputs += _parameter(document, place, name, parameter)
        else:
            raise Unusable("one of its parameters has no name")
    if operation.fields.get("requestBody"):
        inputs.append(_body(document, document.resolved(operation.fields["requestBody"])))
    if len(inputs) > _MOST_PARAMETERS:
        raise Unusable(f"it has over {_MOST_PARAMETERS} parameters")
    return inputs


def _body(document: Document, body: Json) -> Input:
    content = document.resolved(body.get("content"))
    by_type = {written.partition(";")[0].strip().replace("*/*", JSON): media for written, media in content.items()}
    media_type = JSON if JSON in by_type else next(filter(_JSON_TYPE.fullmatch, by_type), None)
    if media_type is None:
        raise Unusable(f"its body is {' or '.join(by_type)[:200]}, and only JSON can be sent")
    schema = _described(document, document.resolved(by_type[media_type] or {}).get("schema"), body, _BODY_CHARS)
    return Input("body", media_type, schema, body.get("required") is True)


def _parameter(document: Document, place: str, name: str, parameter: Json) -> Iterator[Input]:
    required = place == "path" or parameter.get("required") is True
    if parameter.get("content"):
        media = document.resolved(next(iter(document.resolved(parameter["content"]).values()), {}))
        yield Input(place, name, _described(document, media.get("schema"), parameter), required, as_json=True)
        return
    schema = _described(document, parameter.get("schema", parameter), parameter)
    if document.is_swagger:
        style = text_at(parameter, "collectionFormat") or "csv"
        explodes = style == "multi"
    else:
        style = text_at(parameter, "style") or ("form" if place == "query" else "simple")
        explodes = place == "query" and parameter.get("explode", style in ("form", "deepObject")) is True
    if _may_be(schema, "object") and explodes and schema.get("properties"):
        for key, part in schema["properties"].items():
            sent_as = f"{name}[{key}]" if style == "deepObject" else key
            yield Input(place, sent_as, part, required and key in schema.get("required", ()))
    elif schema.get("type") == "object" or style in ("label", "matrix"):
        if required:
            raise Unusable(f"its parameter {name[:100]} has a style that is not supported")
    else:
        is_joined = _may_be(schema, "array") and not explodes
        yield Input(place, name, schema, required, _SEPARATORS.get(style, ",") if is_joined else None)


def _may_be(schema: Json, kind: str) -> bool:
    alternatives = [*schema.get("anyOf", ()), *schema.get("allOf", ())]
    return kind in schema.get("type", ()) or any(_may_be(part, kind) for part in alternatives)


def _described(document: Document, schema: object, owner: Json, chars: int = _PARAMETER_CHARS) -> Json:
    written = schema if isinstance(schema, dict) else {}
    description = text_at(owner, "description") or text_at(written, "description")
    return bounded_schema(document, {**written, "description": description}, chars)
