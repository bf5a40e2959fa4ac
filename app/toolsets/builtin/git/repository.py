"""Runs git on one repository's objects. No text becomes an option, and nothing that the repository names is run."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from app.domain.json_types import Json
from app.redaction.capping import CappedOutput
from app.tools.tool import InvalidArguments
from app.toolsets.process import run_process

_HALF_BYTES = 4_000_000
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    # A partial clone fetches what it lacks, by a program that its config may name. This list allows no way to.
    "GIT_ALLOW_PROTOCOL": "",
    "LC_ALL": "C",
}
_OPTIONS = (
    *("--no-pager", "--literal-pathspecs", "--no-optional-locks", "--no-replace-objects"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "core.quotePath=false"),
)
# For every command that compares. A merge is compared with the branch that it was merged into.
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", "--diff-merges=first-parent")
_REVISION = re.compile(r"\w[\w./@+=#-]*(?:[~^]\d{0,6})*")


class GitFailed(Exception):
    """git gave no answer. The message says why."""


@dataclass(frozen=True)
class Repository:
    """A clone on this machine, bare or not. Its working tree is never shown."""

    name: str
    folder: Path

    async def run(self, *words: str, fine: tuple[int, ...] = (0,)) -> str:
        # Named outright, git neither searches the parent folders nor refuses a clone that another user keeps fresh.
        inner = self.folder / ".git"
        argv = ["git", f"--git-dir={inner if os.path.exists(inner) else self.folder}", *_OPTIONS, *words]  # noqa: ASYNC240
        finished = await run_process(
            argv, env=_ENVIRONMENT, cwd=self.folder, separate_errors=True, output=CappedOutput(_HALF_BYTES)
        )
        if finished.code not in fine:
            raise GitFailed(f"{self.name}: {finished.errors.strip() or finished.output.strip() or finished.code}")
        return finished.output

    async def commit(self, revision: str) -> str:
        """Its full id, which stands for it in every other command."""
        found = await self.run("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", fine=(0, 1))
        if not found:
            raise GitFailed(f"{self.name} has no commit {revision}. git_refs lists its branches and tags.")
        return found.strip()

    async def shallow_note(self) -> list[str]:
        is_shallow = await self.run("rev-parse", "--is-shallow-repository") == "true\n"
        note = "[This clone is shallow: older commits are missing, and its oldest seems to add every file.]"
        return [note] if is_shallow else []


def revision_in(arguments: Json, key: str) -> str:
    revision: str = arguments.get(key, "HEAD")
    if not _REVISION.fullmatch(revision) or ".." in revision:
        raise InvalidArguments(f"{key} must be one branch, tag or commit id, such as main or v2~1, not {revision!r}")
    return revision


def path_in(arguments: Json) -> str:
    """From the repository's root, which is the empty path."""
    path = line_in(arguments, "path")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise InvalidArguments(f"path must lead down from the repository's root, with no '..', not {path!r}")
    return "/".join(parts)


def line_in(arguments: Json, key: str) -> str:
    line: str = arguments.get(key, "")
    if re.search("[\0\n\ud800-\udfff]", line):
        raise InvalidArguments(f"{key} must be one line of text")
    return line


def only(path: str) -> list[str]:
    return ["--", path] if path else ["--"]
