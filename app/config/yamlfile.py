"""Reads a YAML file that a person wrote. No error quotes its content, which may hold a secret."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from app.domain.errors import StartupError
from app.domain.json_types import Json

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 50
# With every alias expanded.
MAX_VALUES = 200_000
MAX_CHARS = 4 * MAX_BYTES

_TAG = "tag:yaml.org,2002:"
_JSON_TAGS = {_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map", "merge")}
# PyYAML reads `no` as false, `10:30` as 630 and `010` as 8. As text, they still serve for a boolean or a number.
_YAML_1_1_ONLY = re.compile(r"(?i)yes|no|on|off|[-+]?0[\d_]+|.*:.*")
_UNUSABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")
_QUOTED_CONTENT = re.compile(r"\b(alias|anchor|handle) '.*'")


class _Loader(yaml.SafeLoader):
    """Yields JSON's types only, and refuses what PyYAML would misread silently or expand without end."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._depth = 0
        # Values, characters and height of each finished node.
        self._extents: dict[yaml.Node, tuple[int, int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if self._depth >= MAX_DEPTH:
            raise _fault(f"nested more than {MAX_DEPTH} deep", event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        assert node is not None
        if not isinstance(event, yaml.AliasEvent):
            self._check(node)
        elif node not in self._extents:
            raise _fault("an alias refers to a value that holds it", event.start_mark)
        return node

    def _check(self, node: yaml.Node) -> None:
        is_old_form = node.tag.removeprefix(_TAG) in ("int", "float", "bool") and _YAML_1_1_ONLY.fullmatch(
            str(node.value)
        )
        if is_old_form or node.tag in (_TAG + "timestamp", _TAG + "value"):
            node.tag = _TAG + "str"
        if node.tag not in _JSON_TAGS:
            raise _fault("YAML tags are not supported; quote a value that starts with `!`", node.start_mark)
        if isinstance(node, yaml.ScalarNode):
            # JSON, which is YAML too, writes an emoji as a pair of surrogates.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            if _UNUSABLE_CHARACTER.search(node.value):
                raise _fault("holds a NUL or a lone surrogate; write the character itself", node.start_mark)
            self._extents[node] = (1, len(node.value), 1)
            return
        children: Sequence[yaml.Node] = node.value
        if isinstance(node, yaml.MappingNode):
            _check_keys(node)
            children = [part for pair in node.value for part in pair]
        values, chars, heights = zip((1, 0, 0), *(self._extents[child] for child in children), strict=True)
        if sum(values) > MAX_VALUES or sum(chars) > MAX_CHARS:
            limits = f"{MAX_VALUES:,} values or {MAX_CHARS:,} characters"
            raise _fault(f"with its aliases expanded, this holds more than {limits}", node.start_mark)
        if max(heights) >= MAX_DEPTH:
            raise _fault(f"nested more than {MAX_DEPTH} deep", node.start_mark)
        self._extents[node] = (sum(values), sum(chars), max(heights) + 1)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            raise _fault(
                f"not a usable {node.tag.removeprefix(_TAG)}; quote it if it is text", node.start_mark
            ) from None


def _check_keys(mapping: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault("a key must be text; put quotes around a value that starts with `{{`", key.start_mark)
        if key.tag == _TAG + "merge":
            continue
        # Else `on` and `404` would be a boolean and a number.
        key.tag = _TAG + "str"
        if key.value in lines:
            raise _fault(f"the key `{key.value}` is already set on line {lines[key.value]}", key.start_mark)
        lines[key.value] = key.start_mark.line + 1


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def read_mapping(path: Path) -> Json:
    """Raises StartupError, which names the file, the place and the cause."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StartupError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise StartupError(f"{path}: is larger than {MAX_BYTES // 2**20} MiB")
    documents = read_documents(content, str(path))
    if len(documents) > 1:
        raise StartupError(f"{path}: holds {len(documents)} YAML documents; remove the `---` between them")
    if documents and not isinstance(documents[0], dict):
        found = "a list" if isinstance(documents[0], list) else "a single value"
        raise StartupError(f"{path}: must be a mapping of keys to values, but is {found}")
    return documents[0] if documents else {}


def read_documents(content: bytes, name: str) -> list[Any]:
    """Those that are not empty. Raises StartupError."""
    try:
        return [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        raise StartupError(f"{name}: {_explain(error)}") from None
    except yaml.reader.ReaderError as error:
        cause = f"{error.reason} at position {error.position}"
        raise StartupError(f"{name}: is not text in UTF-8, or in UTF-16 with a byte order mark: {cause}") from None


def _explain(error: yaml.MarkedYAMLError) -> str:
    cause = _QUOTED_CONTENT.sub(r"\1", ", ".join(filter(None, (error.context, error.problem))))
    if "'\\t'" in cause:
        cause += "; YAML takes spaces, not tabs"
    mark = error.problem_mark
    if mark and mark.buffer and (at := mark.buffer.find("\xa0")) >= 0:
        line = mark.buffer.count("\n", 0, at) + 1
        cause += f"; line {line} holds a no-break space, which YAML does not take for a space"
    return f"line {mark.line + 1}, column {mark.column + 1}: {cause}" if mark else cause
