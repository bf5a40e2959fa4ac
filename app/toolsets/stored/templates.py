"""The part of Jinja that a stored toolset may use: what costs no more than a small multiple of its input."""

import re
from collections import Counter
from collections.abc import Iterable

import jinja2
from jinja2 import nodes

from app.templating.template import Template

CREDENTIAL = re.compile(r"\{\{\s*credentials\.([A-Za-z_]\w*)\s*\}\}", re.ASCII)

_MOST_TEMPLATES = 100
_MOST_CHARS = 4_000
_MOST_USES = 16
_SEPARATOR_CHARS = 2
_NODES = (
    *(nodes.Output, nodes.TemplateData, nodes.Const, nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Concat),
    *(nodes.If, nodes.CondExpr, nodes.And, nodes.Or, nodes.Not, nodes.Compare, nodes.Operand, nodes.Filter, nodes.Test),
)
_LENGTHENING = ("join", "tojson", "urlencode")
_FILTERS = ("default", "d", "first", "int", "last", "length", "lower", "string", "trim", "upper", *_LENGTHENING)
_TESTS = ("defined", "undefined", "none", "string", "number", "boolean", "mapping", "sequence")
_PARSER = jinja2.Environment()


def as_operators_template(source: str) -> str:
    """The same template with its credentials as `env`, which holds nothing else there. Raises ValueError.

    It must come before compiling, which already works out constant expressions.
    """
    if "{" not in source:
        return source
    if len(source) > _MOST_CHARS:
        raise ValueError(f"a template may have {_MOST_CHARS:,} characters")
    if _looks_into(_parsed(source), "env"):
        raise ValueError("`env` does not exist in a stored toolset; use {{ credentials.NAME }}")
    renamed = CREDENTIAL.sub(r"{{ env.\1 }}", source)
    tree = _parsed(renamed)
    if _looks_into(tree, "credentials"):
        # A filter could give it a form that redaction does not know.
        raise ValueError("write a credential as {{ credentials.NAME }}, with no filter or condition")
    for node in tree.find_all(nodes.Node):
        _check(node)
    return renamed


def most_uses(templates: Iterable[Template]) -> int:
    """How often one tool's templates can repeat a value. Raises ValueError if they are too many or too long."""
    sources = [template.source for template in templates]
    tagged = [source for source in sources if "{" in source]
    if len(sources) > _MOST_TEMPLATES or sum(map(len, tagged)) > _MOST_CHARS:
        raise ValueError(f"it may have {_MOST_TEMPLATES} templates, with {_MOST_CHARS:,} characters in all")
    uses = Counter(name.name for source in tagged for name in _parsed(source).find_all(nodes.Name))
    for name, count in uses.items():
        if count > _MOST_USES:
            raise ValueError(f"it uses {'credentials' if name == 'env' else name} more than {_MOST_USES} times")
    return max(uses.values(), default=1)


def _parsed(source: str) -> nodes.Template:
    try:
        return _PARSER.parse(source)
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(f"not a valid Jinja template: line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise ValueError("not a valid Jinja template: it is nested too deeply") from None


def _looks_into(tree: nodes.Template, name: str) -> bool:
    owners = [node.node for node in tree.find_all(nodes.Expr) if isinstance(node, nodes.Getattr | nodes.Getitem)]
    return any(isinstance(owner, nodes.Name) and owner.name == name for owner in owners)


def _check(node: nodes.Node) -> None:
    if not isinstance(node, _NODES):
        raise ValueError(
            "a stored toolset's templates take values, conditions, `~` and some filters, "
            f"but no loops, arithmetic, calls or `set` (found: {type(node).__name__})"
        )
    if isinstance(node, nodes.Test) and node.name not in _TESTS:
        raise ValueError(f"a stored toolset's templates take only the tests {', '.join(_TESTS)}")
    if not isinstance(node, nodes.Filter):
        return
    if node.name not in _FILTERS:
        raise ValueError(f"a stored toolset's templates take only the filters {', '.join(_FILTERS)}")
    if node.name in _LENGTHENING and any(inner.name in _LENGTHENING for inner in node.find_all(nodes.Filter)):
        raise ValueError(f"a value may pass through only one of {', '.join(_LENGTHENING)}")
    match node.name, node.args, node.dyn_args or node.dyn_kwargs:
        case ("default" | "d", _, None) | (_, [], None):
            pass
        case "join", [nodes.Const(value=str(separator))], None if len(separator) <= _SEPARATOR_CHARS:
            pass
        case _:
            raise ValueError(f"only `default` takes arguments, and `join` a text of {_SEPARATOR_CHARS} characters")
