"""Rewrites Jinja's syntax tree so that each output becomes a slot, whose value is kept apart from the text."""

from collections.abc import Mapping, Sequence

from jinja2 import Environment, nodes
from jinja2.visitor import NodeTransformer

# Marks a value's place in a skeleton.
SLOT = "\0"
# In a sketch, marks a value of the operator's that is not known yet.
CONFIGURED = "\1"

_PREFIX = "_inquest_"
EMIT, RANGE, ENV, CONFIG = (_PREFIX + name for name in ("emit", "range", "env", "config"))
# These would catch rendered text and pass it on as a value, or bring in text from elsewhere.
_UNSUPPORTED: dict[type[nodes.Node], str] = {
    nodes.Macro: "macro",
    nodes.CallBlock: "call",
    nodes.FilterBlock: "filter",
    nodes.AssignBlock: "set ... endset",
    nodes.Block: "block",
    nodes.Extends: "extends",
    nodes.Include: "include",
    nodes.Import: "import",
    nodes.FromImport: "import",
}


def refuse_unsupported(tree: nodes.Template, jinja: Environment) -> None:
    for kind, tag in _UNSUPPORTED.items():
        if tree.find(kind):
            raise ValueError(
                f"{{% {tag} %}} is not supported, since values could not be told from the text around them"
            )
    if any(loop.recursive for loop in tree.find_all(nodes.For)):
        raise ValueError("a recursive loop is not supported")
    # Jinja itself reports these only when it reaches them, if they stand under a condition.
    unknown = [f"filter named {use.name}" for use in tree.find_all(nodes.Filter) if use.name not in jinja.filters]
    unknown += [f"test named {use.name}" for use in tree.find_all(nodes.Test) if use.name not in jinja.tests]
    if unknown:
        raise ValueError(f"not a valid Jinja template: there is no {unknown[0]}")


def refuse_marks(text: str) -> None:
    if SLOT in text or CONFIGURED in text:
        raise ValueError("it holds a NUL or SOH character")


def variables_in(node: nodes.Node) -> tuple[str, ...]:
    names = [node] if isinstance(node, nodes.Name) else node.find_all(nodes.Name)
    return tuple(dict.fromkeys(name.name for name in names if not name.name.startswith(_PREFIX)))


def guarded_names(tree: nodes.Node, namespace: str) -> set[str]:
    """The keys of `env` or `config` that the template copes without."""
    guards: list[nodes.Node | None] = [use.node for use in tree.find_all(nodes.Filter) if use.name in ("default", "d")]
    guards += [statement.test for statement in tree.find_all(nodes.If)]
    guards += [expression.test for expression in tree.find_all(nodes.CondExpr)]
    lookups = [item for guard in filter(None, guards) for item in (guard, *guard.find_all(nodes.Getitem))]
    return {key for lookup in lookups if (key := _key_in(namespace, lookup))}


def _key_in(namespace: str, node: nodes.Node) -> str | None:
    return node.arg.as_const() if isinstance(node, nodes.Getitem) and _is_name(node.node, namespace) else None


def _load(name: str) -> nodes.Name:
    return nodes.Name(name, "load")


def _is_name(node: nodes.Node, name: str) -> bool:
    return isinstance(node, nodes.Name) and node.name == name


class Namespaces(NodeTransformer):
    """Renames `env.X`, `config.x` and `range()`, which leaves the bare names free for arguments."""

    def __init__(self) -> None:
        self.names: dict[str, set[str]] = {ENV: set(), CONFIG: set()}

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        return self._lookup(node.node, node.attr) or self.generic_visit(node)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        if isinstance(node.arg, nodes.Const):
            return self._lookup(node.node, str(node.arg.value)) or self.generic_visit(node)
        if _is_name(node.node, "env"):
            raise ValueError("an environment variable must be named outright, as in {{ env.NAME }}")
        return self.generic_visit(node)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        if _is_name(node.node, "range"):
            node.node = _load(RANGE)
        elif isinstance(node.node, nodes.Getattr) and _is_name(node.node.node, "config"):
            node.node.node = _load(CONFIG)
        elif isinstance(node.node, nodes.Getattr) and _is_name(node.node.node, "env"):
            raise ValueError("an environment variable must be named outright, as in {{ env.NAME }}")
        return self.generic_visit(node)

    def _lookup(self, owner: nodes.Node, key: str) -> nodes.Node | None:
        namespace = ENV if _is_name(owner, "env") else CONFIG if _is_name(owner, "config") else None
        if namespace is None:
            return None
        self.names[namespace].add(key)
        return nodes.Getitem(_load(namespace), nodes.Const(key), "load")


class Slots(NodeTransformer):
    """Makes each output a slot, except for the author's own string constants, as in `{{ "-n " ~ name if name }}`."""

    def __init__(self, for_url: bool) -> None:
        self._for_url = for_url

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        node.nodes = [self._output(part) for part in node.nodes]
        return node

    def _output(self, node: nodes.Expr) -> nodes.Expr:
        if isinstance(node, nodes.TemplateData):
            return node
        if _is_text(node):
            refuse_marks(node.as_const())
            return node
        if isinstance(node, nodes.CondExpr):
            return nodes.CondExpr(node.test, self._output(node.expr1), self._output(node.expr2 or nodes.Const("")))
        if isinstance(node, nodes.Concat):
            return nodes.Concat([self._output(part) for part in node.nodes])
        if isinstance(node, nodes.Add) and _joins_text(node):
            return nodes.Concat([self._output(node.left), self._output(node.right)])
        if isinstance(node, nodes.Filter) and node.node:
            # The slot is percent-encoded anyway.
            if self._for_url and node.name == "urlencode":
                return self._output(node.node)
            # An absent value leaves nothing behind anyway, which an empty one does not.
            if node.name in ("default", "d") and node.args == [nodes.Const("")] and not node.kwargs:
                return self._output(node.node)
        return nodes.Call(_load(EMIT), [node, nodes.Const(variables_in(node))], [], None, None)


def _is_text(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Const) and isinstance(node.value, str)


def _joins_text(node: nodes.Node) -> bool:
    return _is_text(node) or (isinstance(node, nodes.Add) and (_joins_text(node.left) or _joins_text(node.right)))


def sketches(body: Sequence[nodes.Node], env: Mapping[str, str]) -> list[str]:
    """Skeletons that together take every branch. Their number grows with the branches, not with their product."""
    choices = [_sketches_of(node, env) for node in body]
    count = max(map(len, choices), default=1)
    return ["".join(choice[min(turn, len(choice) - 1)] for choice in choices) for turn in range(count)]


def _sketches_of(node: nodes.Node, env: Mapping[str, str]) -> list[str]:
    match node:
        case nodes.TemplateData(data=text) | nodes.Const(value=text):
            return [text]
        case nodes.Call(args=[value, sources]):
            return [SLOT if sources.as_const() else env.get(_key_in(ENV, value) or "", CONFIGURED)]
        case nodes.Output() | nodes.Concat():
            return sketches(node.nodes, env)
        case nodes.If():
            branches = [node.body, *(branch.body for branch in node.elif_), node.else_]
            return [sketch for branch in branches for sketch in sketches(branch, env)]
        case nodes.CondExpr():
            return [sketch for branch in filter(None, (node.expr1, node.expr2)) for sketch in _sketches_of(branch, env)]
        case nodes.For():
            return sketches(node.body, env) + (sketches(node.else_, env) if node.else_ else [])
        case nodes.With() | nodes.Scope() | nodes.ScopedEvalContextModifier():
            return sketches(node.body, env)
    return [""]
