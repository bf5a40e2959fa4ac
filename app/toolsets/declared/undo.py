"""Fills in the `undo` that a tool declares, from the call's arguments and its plan's output."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

from app.config.actions import UndoConfig
from app.config.env import Place
from app.domain.json_schemas import compile_schema
from app.domain.json_types import Json
from app.templating.json_values import is_one_expression, json_value, map_leaves
from app.templating.template import UnusableValue, as_text, compile_template
from app.tools.tool import Inverse
from app.toolsets.declared.action import Action
from app.toolsets.supplies import Supplies

PLAN = "plan"


class Undo:
    """Makes the inverse of a write, and only one that could run and holds no secret."""

    def __init__(self, undo: UndoConfig, inverse: Action, config: Json, supplies: Supplies) -> None:
        self._undo, self._inverse, self._config, self._redactor = undo, inverse, config, supplies.redactor
        self._env = supplies.variables_named(name for _, template in undo.templates() for name in template.env_names)
        self._validator = compile_schema(inverse.schema)

    def inverse(self, arguments: Json, output: str | None) -> Inverse:
        """Raises UnusableValue, which says why there is none."""
        filled = self._arguments(arguments, output)
        if self._holds_secret(filled) or (output and not self._survives_redaction(filled, arguments, output)):
            raise UnusableValue("its arguments would hold a secret")
        self._inverse.describe(filled)
        return Inverse(self._undo.tool, filled)

    def _arguments(self, arguments: Json, output: str | None) -> Json:
        filling = _Filling(arguments, output, self._env, self._config)
        filled: Json = filling.fill(self._undo.arguments)
        if misfits := {tuple(error.instance_path) for error in self._validator.iter_errors(filled)}:
            filled = filling.fill(self._undo.arguments, converted=frozenset(misfits))
        if not self._validator.is_valid(filled):
            raise UnusableValue(f"its arguments do not fit the schema of {self._undo.tool}")
        return filled

    def _holds_secret(self, value: object) -> bool:
        """As a whole, where a key can mark a credential, and string by string, where no escape can hide one."""
        text = as_text(value)
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return self._redactor.result(text) != text or any(map(self._holds_secret, parts))

    def _survives_redaction(self, filled: Json, arguments: Json, output: str) -> bool:
        """A value may be known for a credential only by its place in the output."""
        try:
            return self._arguments(arguments, self._redactor.result(output)) == filled
        except UnusableValue:
            return False


class _Filling:
    """Renders the templates of one inverse. Those that are a single expression keep its JSON type."""

    def __init__(self, arguments: Json, output: str | None, env: Mapping[str, str], config: Json) -> None:
        # As in a shell's `$(...)`, a single line comes without its ending.
        line = (output or "").rstrip("\r\n")
        self._output = output if "\n" in line else line
        self._variables = arguments if output is None else arguments | {PLAN: _parsed(self._output or "")}
        self._env, self._config = env, config

    def fill(self, templates: object, converted: frozenset[Place] = frozenset()) -> Any:
        """At the places in `converted`, text becomes the value that it spells, and any other value text."""

        def filled(leaf: object, place: Place) -> object:
            result = self._render(leaf) if isinstance(leaf, str) else leaf
            return self._converted(result) if place in converted and result is not None else result

        return map_leaves(templates, filled)

    def _render(self, source: str) -> object:
        rendered = compile_template(source).render(self._variables, self._env, self._config)
        for value in rendered.values:
            if PLAN in value.sources and value.text is None and not (is_one_expression(rendered) and value.is_null):
                raise UnusableValue("the plan's output lacks a value that it needs")
        return json_value(rendered)

    def _converted(self, value: object) -> object:
        if isinstance(value, str):
            with suppress(ValueError):
                return orjson.loads(value)
            return value
        # A file that happens to be JSON goes back as it was written.
        is_whole_output = isinstance(value, dict | list) and value == self._variables.get(PLAN)
        return self._output if is_whole_output else as_text(value)


def _parsed(output: str) -> object:
    try:
        # orjson refuses NaN, and the standard parser does not round a huge integer.
        orjson.loads(output)
        value = json.loads(output)
    except (ValueError, RecursionError):
        return output
    # As a number, the version 1.10 would come back as 1.1.
    return output if isinstance(value, float) and as_text(value) != output.strip() else value
