"""Markdown runbooks and skills, read whenever the config is loaded."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import yaml
from frontmatter.default_handlers import YAMLHandler
from markdown_it import MarkdownIt

from app.config.named_files import files_under
from app.domain.errors import StartupError
from app.redaction.capping import JOURNAL_CHARS

log = logging.getLogger(__name__)

_SKILL_FILE = "skill.md"
_SUFFIXES = (".md", ".markdown")
_MOST_BYTES = JOURNAL_CHARS
_DESCRIPTION_CHARS = 1024
_OPENING_CHARS = 200
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_ENTRY = re.compile(r"(?m)^(name|description)[ \t]*:[ \t]*(?:[|>][+-]?$)?(.*(?:\n[ \t].*)*)")


@dataclass(frozen=True)
class Runbook:
    """One Markdown page that the model can fetch."""

    name: str
    description: str
    text: str
    path: Path
    # For a further page in a skill's folder, the skill's name. Only that skill's text lists it.
    part_of: str | None = None


class _Unusable(Exception):
    """One file cannot be used. The message names it and says why."""


@dataclass(frozen=True)
class Library:
    """The runbooks that could be read, and why each other file could not."""

    runbooks: dict[str, Runbook]
    faults: list[str]


def load_runbooks(paths: Iterable[Path]) -> Library:
    """A bad file costs only itself. Raises StartupError for a path that is wrong as a whole."""
    library = Library({}, [])
    for runbook in (runbook for path in paths for runbook in _runbooks_at(path, library.faults)):
        if not runbook.text:
            log.warning("skills: %s has no text, so it is left out", runbook.path)
            continue
        first = library.runbooks.setdefault(runbook.name, runbook)
        if not first.path.samefile(runbook.path):
            library.faults.append(
                f"{first.path} and {runbook.path} are both named {runbook.name!r}; give the second another `name`"
            )
    return library


def _runbooks_at(root: Path, faults: list[str]) -> Iterator[Runbook]:
    try:
        root.stat()
    except OSError as error:
        raise StartupError(f"skills: cannot read {root}: {error.strerror}") from None
    files = [path for path in files_under(root) if path.suffix.lower() in _SUFFIXES] if root.is_dir() else [root]
    if not files:
        raise StartupError(f"skills: {root} holds no Markdown file")
    skills: dict[Path, str] = {}
    for path in sorted(files, key=lambda path: not _is_skill(path)):
        try:
            if _is_skill(path):
                yield (skill := _read(path, path.parent.name))
                skills[path.parent] = skill.name
            elif folder := next((parent for parent in path.parents if parent in skills), None):
                name = f"{skills[folder]}/{path.relative_to(folder).as_posix()}"
                yield Runbook(name, "", _text_of(path), path, part_of=skills[folder])
            else:
                yield _read(path, root.stem if path == root else path.relative_to(root).with_suffix("").as_posix())
        except _Unusable as error:
            faults.append(str(error))


def _is_skill(path: Path) -> bool:
    return path.name.lower() == _SKILL_FILE


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise _Unusable(f"{path} is larger than {_MOST_BYTES:,} bytes; split it")
        text = path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise _Unusable(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise _Unusable(f"{path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
    if "\x00" in text:
        raise _Unusable(f"{path} holds NUL bytes; save it as UTF-8")
    return text


def _read(path: Path, default_name: str) -> Runbook:
    front, body = _split_front_matter(_text_of(path))
    name, description = (" ".join(front.get(key, "").split()) for key in ("name", "description"))
    description = description[:_DESCRIPTION_CHARS] or _opening_words(body)[:_OPENING_CHARS]
    return Runbook(name or default_name, description, body, path)


def _split_front_matter(text: str) -> tuple[dict[str, str], str]:
    handler = YAMLHandler()
    try:
        source, body = handler.split(text) if handler.detect(text) else ("", text)
    except ValueError:
        return {}, text
    # People write `description: Use when: ...` or `[draft] ...`, which is not YAML, and mean the rest of the line.
    front = {key: value.strip().strip("\"'") for key, value in _ENTRY.findall(source)}
    with suppress(yaml.YAMLError, RecursionError):
        # BaseLoader keeps `name: 404` and `name: no` as they are written.
        if isinstance(parsed := yaml.load(source, yaml.BaseLoader), dict):
            return front | {key: value for key, value in parsed.items() if isinstance(value, str)}, body.strip()
    # Prose between two rules is part of the runbook.
    return (front, body.strip()) if front else ({}, text)


def _opening_words(body: str) -> str:
    """The title and the first paragraph, for a file that does not describe itself."""
    parts: list[str] = []
    for block, inline in pairwise(_BLOCKS.parse(body[:4000])):
        if inline.type == "inline" and (block.type == "paragraph_open" or not parts):
            parts.append(" ".join(inline.content.split()))
            if block.type == "paragraph_open":
                break
    return ": ".join(parts)
