"""A repository's commits, branches and tags."""

import asyncio
from collections.abc import Awaitable, Callable

from app.domain.json_types import Json
from app.redaction.capping import was_capped
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.git.repository import PLAIN_DIFF, GitFailed, Repository, line_in, only, path_in, revision_in
from app.toolsets.builtin.lines import cut_line
from app.toolsets.builtin.listing import Row, listing
from app.toolsets.builtin.times import Window, iso

Read = Callable[[Repository], Awaitable[str]]

DEFAULT_COMMITS = 30
_FILES_NAMED = 5
_MOST_REFS = 100
# No commit can hold a NUL, so none can pass for two.
_FIELDS = ("%h", "%ct", "%an", "%D", "%s")
_FORMAT = "--format=" + "".join(f"%x00{field}" for field in _FIELDS) + "%x00"
PLAIN_LOG = ("log", *PLAIN_DIFF, "--no-show-signature", "--no-mailmap", "--no-notes", "--encoding=UTF-8")


def log(arguments: Json) -> Read:
    ref, path, limit = revision_in(arguments, "ref"), path_in(arguments), arguments.get("limit", DEFAULT_COMMITS)
    base = revision_in(arguments, "base") if "base" in arguments else None
    flags, searched = _filters(arguments)
    searched += [*([f"that touch {path}"] if path else []), *([f"that {base} lacks"] if base else [])]

    async def read(repository: Repository) -> str:
        tip = await repository.commit(ref)
        span = [tip, *([f"^{await repository.commit(base)}"] if base else [])]
        commits = await _commits(repository, f"--max-count={limit + 1}", *flags, *span, *only(path))
        lines = commits[:limit]
        if len(commits) > limit:
            lines.append(f"[The newest {limit} of more commits. Filter, or give an earlier end, to see others.]")
        if not commits:
            (newest,) = await _commits(repository, "--max-count=1", tip, "--")
            lines = [f"{NOTHING_FOUND} {ref} has no commits {', '.join(searched)}. Its newest in this clone:", newest]
        return "\n".join([*lines, *await repository.shallow_note()])

    return read


def _filters(arguments: Json) -> tuple[list[str], list[str]]:
    """git's flags, and what they ask for in words."""
    flags, said = [], []
    if "start" in arguments or "end" in arguments:
        window = Window.of({"start": iso(0), **arguments})
        flags += [f"--max-age={int(window.start)}", f"--min-age={int(window.end)}"]
        said.append(str(window))
    if message := line_in(arguments, "message"):
        flags += ["--fixed-strings", "--regexp-ignore-case", f"--grep={message}"]
        said.append(f"with {message!r} in the message")
    if changed := line_in(arguments, "changed_text"):
        flags.append(f"-S{changed}")
        said.append(f"that add or remove {changed!r}")
    return flags, said


async def _commits(repository: Repository, *words: str) -> list[str]:
    printed = await repository.run(*PLAIN_LOG, _FORMAT, "--name-only", *words)
    if was_capped(printed):
        raise GitFailed("These commits touch too many files to list. Give a path or a lower limit.")
    lines = []
    parts = iter(printed.split("\0")[1:])
    for commit, seconds, author, refs, subject, names in zip(*[parts] * (len(_FIELDS) + 1), strict=True):
        files = [name for name in names.split("\n") if name]
        more = f" and {len(files) - _FILES_NAMED:,} more" if len(files) > _FILES_NAMED else ""
        who = f"{author} ({refs})" if refs else author
        lines.append(cut_line(f"{commit} {when(seconds)} {who}: {subject} [{', '.join(files[:_FILES_NAMED])}{more}]"))
    return lines


def refs(arguments: Json) -> Read:
    async def read(repository: Repository) -> str:
        shape = "--format=%(creatordate:unix) %(refname:short) %(refname) %(subject)"
        printed = await repository.run(
            "for-each-ref", "--sort=-creatordate", shape, "refs/heads", "refs/remotes", "refs/tags"
        )
        if was_capped(printed):
            raise GitFailed(f"{repository.name} has too many branches and tags to list.")
        return await asyncio.to_thread(_ref_listing, printed, arguments.get("contains", ""))

    return read


def _ref_listing(printed: str, contains: str) -> str:
    rows = []
    for line in filter(None, printed.split("\n")):
        seconds, name, full_name, subject = line.split(" ", 3)
        kind = "tag" if full_name.startswith("refs/tags/") else "branch"
        rows.append(Row(f"{when(seconds)} {kind} {name}: {subject}", kind))
    return listing(rows, _MOST_REFS, "branches and tags", contains)


def when(seconds: str) -> str:
    """A commit may claim any time, or none."""
    return iso(int(seconds)) if seconds.isdecimal() and len(seconds) < 12 else "(no time)"
