"""Commits, diffs and files of the repositories that the config names, read with git."""

import shlex
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial

from app.config.builtin import GitConfig
from app.domain.json_types import Json
from app.tools.tool import InvalidArguments, Outcome, Toolset
from app.toolsets.builtin.git import diffs, files, history
from app.toolsets.builtin.git.history import DEFAULT_COMMITS, Read
from app.toolsets.builtin.git.repository import GitFailed, Repository
from app.toolsets.builtin.lines import CONTAINS
from app.toolsets.builtin.operations import (
    Operation,
    Operations,
    Prepared,
    integer,
    missing_program,
    object_schema,
    text,
)

_GUIDANCE = """\
List the commits before a problem began, or between the tags of two releases, then read the diffs that could explain \
it. A commit's time is not when it was deployed, and a clone may lag behind its origin. Repositories: {names}."""

_REF = text("A branch, tag or commit id. Default: HEAD", maxLength=250)
_PATH = text("Only this file or folder", maxLength=1_000)
_LOG = {
    "ref": _REF,
    "base": text("Only the commits that this branch, tag or commit lacks", maxLength=250),
    "path": _PATH,
    "start": text("RFC 3339 time, or how long ago, such as 2d"),
    "end": text("Like start"),
    "message": text("Only commits whose message has this text", maxLength=500),
    "changed_text": text("Only commits that add or remove this text", maxLength=500),
    "limit": integer(f"Most commits. Default: {DEFAULT_COMMITS}", 1, 200),
}
_DIFF = {"ref": _REF, "base": text("What to compare it with. Default: its parent", maxLength=250), "path": _PATH}
_FILE = {"path": text("From the repository's root, which is the default", maxLength=1_000), "ref": _REF}
_SEARCH = {"text": text("Plain text, in any case", maxLength=500), "ref": _REF, "path": _PATH}
_READS: list[tuple[str, str, Json, tuple[str, ...], Callable[[Json], Read]]] = [
    ("log", "List commits, newest first, with the files that each touched.", _LOG, (), history.log),
    ("diff", "Show a commit's message and diff, or the diff between two commits.", _DIFF, (), diffs.diff),
    ("file", "Read a file, or list a folder, at a commit.", _FILE, (), files.file),
    ("search", "Find the lines that hold a text in a commit's files.", _SEARCH, ("text",), files.search),
    ("refs", "List branches and tags, newest first.", {"contains": CONTAINS}, (), history.refs),
]


@asynccontextmanager
async def open_toolset(config: GitConfig) -> AsyncIterator[Toolset]:
    repositories = {name: Repository(name, folder) for name, folder in config.repositories.items()}
    # Not an enum, since the instances of a toolset share one schema.
    which = {"repository": text("Its name. Needed if there are several", maxLength=100)}
    yield Operations(
        "git",
        config,
        [
            Operation(name, about, object_schema(which | own, *required), partial(_prepare, repositories, name, read))
            for name, about, own, required, read in _READS
        ],
        instructions=_GUIDANCE.format(names=", ".join(repositories)),
        definition=str(config.repositories),
        unavailable=missing_program("git", {}),
        probe=Prepared("git rev-parse HEAD", partial(_probe, repositories)),
    )


def _prepare(
    repositories: Mapping[str, Repository], verb: str, reader: Callable[[Json], Read], arguments: Json
) -> Prepared:
    name = arguments.get("repository", next(iter(repositories)) if len(repositories) == 1 else "")
    if name not in repositories:
        raise InvalidArguments(f"repository must be one of: {', '.join(repositories)}")
    given = [f"{key}={shlex.quote(str(value))}" for key, value in arguments.items() if key != "repository"]
    return Prepared(" ".join([f"git {verb} in {name}", *given]), partial(_run, reader(arguments), repositories[name]))


async def _run(read: Read, repository: Repository) -> Outcome:
    try:
        return Outcome("success", await read(repository))
    except GitFailed as error:
        return Outcome("failure", str(error))


async def _probe(repositories: Mapping[str, Repository]) -> Outcome:
    outcomes = [await _run(lambda each: each.commit("HEAD"), repository) for repository in repositories.values()]
    faults = [outcome.text for outcome in outcomes if outcome.kind != "success"]
    return Outcome("failure" if faults else "success", "\n".join(faults))
