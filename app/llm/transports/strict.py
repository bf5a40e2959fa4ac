"""Which tools a provider can hold to their schema while it writes the arguments."""

from app.domain.json_types import Json

_KEYWORDS = {"type", "description", "title", "enum", "properties", "required", "additionalProperties", "items"}
_SCALARS = ("string", "number", "integer", "boolean")
_MOST_DEPTH = 5
_MOST_CHOICES = 100


def with_strict(tool: Json) -> Json:
    """Marks a tool whose schema is strict as it stands. Rewriting one would change what its arguments mean."""
    function = tool["function"]
    if "strict" in function or not is_strict(function.get("parameters")):
        return tool
    return tool | {"function": function | {"strict": True}}


def is_strict(schema: object, depth: int = _MOST_DEPTH) -> bool:
    if not depth or not isinstance(schema, dict) or not schema.keys() <= _KEYWORDS:
        return False
    if schema.get("type") == "array":
        return is_strict(schema.get("items"), depth - 1)
    if schema.get("type") != "object":
        return schema.get("type") in _SCALARS and len(schema.get("enum", ())) <= _MOST_CHOICES
    properties = schema.get("properties")
    return (
        isinstance(properties, dict)
        and len(properties) <= _MOST_CHOICES
        and schema.get("additionalProperties") is False
        and set(schema.get("required", ())) == properties.keys()
        and all(is_strict(item, depth - 1) for item in properties.values())
    )
