"""A commit's or a range's diff, cut so that one large file does not hide a small change to another."""

import asyncio
import re
from collections.abc import Sequence

from app.domain.json_types import Json
from app.redaction.capping import was_capped
from app.redaction.hygiene import shorten
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.git.history import PLAIN_LOG, Read, when
from app.toolsets.builtin.git.repository import PLAIN_DIFF, Repository, only, path_in, revision_in
from app.toolsets.builtin.listing import Row, listing

_PATCH_CHARS, _MESSAGE_CHARS = 24_000, 2_000
_MOST_PATCHES, _MOST_NAMES = 40, 100
_NEXT_FILE = "\ndiff --git "


def diff(arguments: Json) -> Read:
    ref, path = revision_in(arguments, "ref"), path_in(arguments)
    base = revision_in(arguments, "base") if "base" in arguments else None

    async def read(repository: Repository) -> str:
        commit = await repository.commit(ref)
        if base:
            ends = [await repository.commit(base), commit]
            heading, notes = f"From {base} ({ends[0][:12]}) to {ref} ({commit[:12]})", []
        else:
            ends, heading, notes = [commit], await _heading(repository, commit), await repository.shallow_note()
        command = ["diff-tree", *PLAIN_DIFF, "-r", "--root", "--no-commit-id", "--find-renames"]
        counts = await repository.run(*command, "--numstat", *ends, *only(path))
        if not counts:
            return f"{NOTHING_FOUND} no file changes{f' under {path}' if path else ''}.\n{heading}"
        patches = await repository.run(*command, "--patch", *ends, *only(path))
        return await asyncio.to_thread(
            lambda: "\n".join([heading, "", _changed_files(counts), "", _shared(patches), *notes])
        )

    return read


async def _heading(repository: Repository, commit: str) -> str:
    printed = await repository.run(*PLAIN_LOG, "--max-count=1", "--no-patch", "--format=%ct%n%an%n%p%n%B", commit, "--")
    seconds, author, parents, message = printed.split("\n", 3)
    merge = f", a merge, against its first parent {parents.split()[0]}" if " " in parents else ""
    return f"{commit[:12]} {when(seconds)} {author}{merge}\n{shorten(message.strip(), _MESSAGE_CHARS)}"


def _changed_files(counts: str) -> str:
    rows = []
    for added, removed, name in re.findall(r"^(\d+|-)\t(\d+|-)\t(.*)", counts, re.MULTILINE):
        size = "binary" if added == "-" else f"+{added} -{removed}"
        rows.append(Row(f"{name} {size}", f"{name.partition('/')[0]}/" if "/" in name else "the root"))
    return listing(rows, _MOST_NAMES, "changed files")


def _shared(printed: str) -> str:
    patches = [_NEXT_FILE[1:] + patch for patch in f"\n{printed}".removesuffix("\n").split(_NEXT_FILE)[1:]]
    # The list of files already tells of renames and binary files.
    smallest = sorted(range(len(patches)), key=lambda index: ("\n@@" not in patches[index], len(patches[index])))
    del smallest[_MOST_PATCHES:]
    sizes = sorted(len(patches[index]) for index in smallest)
    room = _room_for_each(sizes)
    lines = [shorten(patches[index], room) for index in sorted(smallest)]
    if len(smallest) < len(patches) or was_capped(printed):
        lines.append(f"[The diffs of only {len(smallest)} files, the smallest. Give a path to see others.]")
    elif sizes[-1] > room:
        lines.append("[Long diffs were cut. Give a path to see more of one, or read the file with git_file.]")
    return "\n".join(lines)


def _room_for_each(ascending: Sequence[int]) -> int:
    """What the short ones leave is shared by the long."""
    left = _PATCH_CHARS
    for done, size in enumerate(ascending):
        if size > (share := left // (len(ascending) - done)):
            return share
        left -= size
    return _PATCH_CHARS
