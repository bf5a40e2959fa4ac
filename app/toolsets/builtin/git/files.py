"""A repository's files as they were at one commit."""

import asyncio

from app.domain.json_types import Json
from app.redaction.capping import was_capped
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.git.history import Read
from app.toolsets.builtin.git.repository import GitFailed, Repository, line_in, only, path_in, revision_in
from app.toolsets.builtin.listing import Row, listing, name_listing

_MOST_MATCHES = 100
_PLAIN_GREP = ("grep", "--no-textconv", "--no-recurse-submodules", "--no-color", "--no-column", "-I", "--line-number")
_MARKS = {"040000": "/", "120000": " (symlink)", "160000": " (submodule)"}


def file(arguments: Json) -> Read:
    ref, path = revision_in(arguments, "ref"), path_in(arguments)

    async def read(repository: Repository) -> str:
        commit = await repository.commit(ref)
        mode, target = "040000", commit
        if path:
            entry = await repository.run("ls-tree", "--full-tree", commit, *only(path))
            if not entry:
                raise GitFailed(f"{repository.name} has no {path} at {ref}. Give a folder's path to list it.")
            mode, _, target, *_ = entry.split()
        if mode == "040000":
            return await asyncio.to_thread(_folder, await repository.run("ls-tree", "--full-tree", target))
        if mode == "160000":
            return f"{path} is a submodule at commit {target}. Its files are in another repository."
        content = await repository.run("cat-file", "blob", target)
        if "\0" in content:
            return f"{path} is a binary file."
        return f"{path} is a symlink to {content}" if mode == "120000" else content or f"{path} is empty."

    return read


def _folder(printed: str) -> str:
    entries = (line.split("\t", 1) for line in printed.split("\n") if "\t" in line)
    return name_listing((name + _MARKS.get(about[:6], "") for about, name in entries), "files")


def search(arguments: Json) -> Read:
    ref, path, wanted = revision_in(arguments, "ref"), path_in(arguments), line_in(arguments, "text")

    async def read(repository: Repository) -> str:
        commit = await repository.commit(ref)
        words = [*_PLAIN_GREP, "--fixed-strings", "--ignore-case", f"-e{wanted}", commit, *only(path)]
        printed = await repository.run(*words, fine=(0, 1))
        if printed:
            return await asyncio.to_thread(_matches, printed, commit)
        if path and not await repository.run("ls-tree", "--full-tree", commit, *only(path)):
            raise GitFailed(f"{repository.name} has no {path} at {ref}.")
        return f"{NOTHING_FOUND} no text file{f' under {path}' if path else ''} at {ref} contains {wanted!r}."

    return read


def _matches(printed: str, commit: str) -> str:
    lines = [line.removeprefix(f"{commit}:") for line in printed.split("\n") if line.startswith(commit)]
    shown = listing((Row(line, line.partition(":")[0]) for line in lines), _MOST_MATCHES, "matching lines")
    return shown + ("\n[There are more matches than were counted.]" if was_capped(printed) else "")
