"""Markdown runbooks and skills, read whenever the config is loaded."""

import logging
from collections.abc import Iterable, Iterator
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


@dataclass(frozen=True)
class Runbook:
    """One Markdown page that the model can fetch."""

    name: str
    description: str
    text: str
    path: Path
    # For a further page in a skill's folder, the skill's name. Only that skill's text lists it.
    part_of: str | None = None


def load_runbooks(paths: Iterable[Path]) -> dict[str, Runbook]:
    runbooks: dict[str, Runbook] = {}
    for runbook in (runbook for path in paths for runbook in _runbooks_at(path)):
        if not runbook.text:
            log.warning("skills: %s has no text, so it is left out", runbook.path)
            continue
        first = runbooks.setdefault(runbook.name, runbook)
        if not first.path.samefile(runbook.path):
            raise StartupError(
                f"skills: {first.path} and {runbook.path} are both named {runbook.name!r}."
                " Give one another `name` in its front matter"
            )
    return runbooks


def _runbooks_at(root: Path) -> Iterator[Runbook]:
    if not root.is_dir():
        yield _read(root, root.parent.name if _is_skill(root) else root.stem)
        return
    files = [path for path in files_under(root) if path.suffix.lower() in _SUFFIXES]
    if not files:
        raise StartupError(f"skills: {root} holds no Markdown file")
    skills = {path.parent: _read(path, path.parent.name) for path in files if _is_skill(path)}
    yield from skills.values()
    for path in files:
        if _is_skill(path):
            continue
        if folder := next((parent for parent in path.parents if parent in skills), None):
            skill = skills[folder].name
            yield Runbook(f"{skill}/{path.relative_to(folder).as_posix()}", "", _text_of(path), path, part_of=skill)
        else:
            yield _read(path, path.relative_to(root).with_suffix("").as_posix())


def _is_skill(path: Path) -> bool:
    return path.name.lower() == _SKILL_FILE


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise StartupError(f"skills: {path} is larger than {_MOST_BYTES:,} bytes; split it")
        text = path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise StartupError(f"skills: cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise StartupError(f"skills: {path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
    if "\x00" in text:
        raise StartupError(f"skills: {path} holds NUL bytes; save it as UTF-8")
    return text


def _read(path: Path, default_name: str) -> Runbook:
    front, body = _split_front_matter(path, _text_of(path))
    name, description = (_one_line(path, key, front.get(key, "")) for key in ("name", "description"))
    description = description[:_DESCRIPTION_CHARS] or _opening_words(body)[:_OPENING_CHARS]
    return Runbook(name or default_name, description, body, path)


def _split_front_matter(path: Path, text: str) -> tuple[dict[str, object], str]:
    handler = YAMLHandler()
    if not handler.detect(text):
        return {}, text
    try:
        source, body = handler.split(text)
        # BaseLoader keeps `name: 404` and `name: no` as they are written.
        front = yaml.load(source, yaml.BaseLoader)
    except ValueError:
        return {}, text
    except (yaml.YAMLError, RecursionError) as error:
        raise StartupError(f"skills: the front matter of {path} is not valid YAML: {error}") from None
    # Prose between two rules is part of the runbook.
    return (front, body.strip()) if isinstance(front, dict) else ({}, text)


def _one_line(path: Path, key: str, value: object) -> str:
    if not isinstance(value, str):
        raise StartupError(f"skills: `{key}` in the front matter of {path} must be text; put it in quotes")
    return " ".join(value.split())


def _opening_words(body: str) -> str:
    """The title and the first paragraph, for a file that does not describe itself."""
    parts: list[str] = []
    for block, inline in pairwise(_BLOCKS.parse(body[:4000])):
        if inline.type == "inline" and (block.type == "paragraph_open" or not parts):
            parts.append(" ".join(inline.content.split()))
            if block.type == "paragraph_open":
                break
    return ": ".join(parts)
