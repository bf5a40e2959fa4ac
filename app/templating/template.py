"""A Jinja template that renders to the author's text and, apart from it, the values that go into it."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import jinja2
import orjson
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range

from app.domain.json_types import Json
from app.templating import syntax
from app.templating.syntax import CONFIG, EMIT, ENV, RANGE, SLOT

_JINJA = ImmutableSandboxedEnvironment(keep_trailing_newline=True)
# Else `{{ namespace }}` would be Jinja's class of that name, not an argument.
_JINJA.globals.clear()


class UnusableValue(Exception):
    """The values cannot go into the template. The message says how to mend them, and quotes none."""


@dataclass(frozen=True)
class Value:
    """What goes into one slot."""

    # None for an argument that was left out.
    text: str | None
    # The variables that it was made of; none if it is the operator's own, from `env` or `config`.
    sources: tuple[str, ...]
    # What its text does not tell: whether it was a string rather than JSON, and null rather than left out.
    is_string: bool = True
    is_null: bool = False

    @property
    def label(self) -> str:
        return " and ".join(self.sources) or "a configured value"


@dataclass(frozen=True)
class Rendered:
    """A template's own text with its slots marked, and the value of each slot."""

    skeleton: str
    values: Sequence[Value]

    @property
    def text(self) -> str:
        return fill(self.skeleton, [value.text or "" for value in self.values])


def fill(skeleton: str, texts: Sequence[str]) -> str:
    return "".join(itertools.chain(*itertools.zip_longest(skeleton.split(SLOT), texts, fillvalue="")))


def as_text(value: object) -> str:
    """Strings as they are, and anything else as JSON."""
    if isinstance(value, str):
        return value
    # JSON Schema takes 3.0 for an integer.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return orjson.dumps(value, default=_listed).decode()


def _listed(value: object) -> list[object]:
    if isinstance(value, Iterator | range):
        return list(value)
    raise TypeError


class Template:
    """A compiled template. Get one from `compile_template`."""

    def __init__(self, source: str, for_url: bool) -> None:
        syntax.refuse_marks(source)
        self.source = source
        tree = _JINJA.parse(source)
        syntax.refuse_unsupported(tree, _JINJA)
        namespaces = syntax.Namespaces()
        tree = namespaces.visit(tree)
        self.env_names = frozenset(namespaces.names[ENV])
        self.required_env_names = self.env_names - syntax.guarded_names(tree, ENV)
        self._config_keys = namespaces.names[CONFIG]
        self.required_config_keys = self._config_keys - syntax.guarded_names(tree, CONFIG)
        tree.set_environment(_JINJA)
        undeclared = meta.find_undeclared_variables(tree)
        self.variables = tuple(name for name in syntax.variables_in(tree) if name in undeclared)
        self._tree = syntax.Slots(for_url).visit(tree).set_environment(_JINJA)
        self._compiled = _JINJA.from_string(self._tree.set_lineno(1))

    def render(self, arguments: Json, env: Mapping[str, str], config: Json) -> Rendered:
        """Raises UnusableValue."""
        if "{" not in self.source:
            return Rendered(self.source, ())
        values: list[Value] = []

        def emit(value: object, sources: tuple[str, ...]) -> str:
            absent = value is None or isinstance(value, jinja2.Undefined)
            values.append(Value(None if absent else as_text(value), sources, isinstance(value, str), value is None))
            return SLOT

        given = {name: arguments[name] for name in self.variables if name in arguments}
        try:
            skeleton = self._compiled.render({**given, EMIT: emit, RANGE: safe_range, ENV: env, CONFIG: config})
        except jinja2.UndefinedError as error:
            raise UnusableValue(f"the tool needs more than was given: {error}") from None
        except (jinja2.TemplateError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError) as error:
            raise UnusableValue(f"the tool's template cannot use them ({type(error).__name__})") from None
        return Rendered(skeleton, values)

    def skeletons(self, env: Mapping[str, str]) -> set[str]:
        """A sample of what it can render to, with each branch taken at least once, for the checks made at load.

        Variables of `env` are filled in; other values of the operator's are marked CONFIGURED.
        """
        return set(syntax.sketches(self._tree.body, env))

    def mentions(self) -> Iterator[tuple[str, int]]:
        """Each variable, and each key of `env` and `config`, with the position of the tags that name it."""
        for name in (*self.env_names, *self._config_keys, *self.variables):
            for match in re.finditer(rf"\b{re.escape(name)}\b", self.source):
                yield name, max(0, self.source.rfind("{{", 0, match.start()))


@lru_cache(maxsize=4096)
def compile_template(source: str, for_url: bool = False) -> Template:
    """Raises ValueError, which names the cause."""
    try:
        return Template(source, for_url)
    except jinja2.TemplateSyntaxError as error:
        hint = "; wrap text that is not Jinja in {% raw %}...{% endraw %}"
        raise ValueError(f"not a valid Jinja template: line {error.lineno}: {error.message}{hint}") from None
    except (RecursionError, SyntaxError):
        raise ValueError("not a valid Jinja template: it is nested too deeply") from None
