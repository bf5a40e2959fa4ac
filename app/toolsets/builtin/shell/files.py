"""The file system as a command sees it: what its wildcards match, and which files it may read."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from app.toolsets.builtin.shell.refusal import NotARead
from app.toolsets.builtin.shell.words import Word

_MAX_MATCHES = 1_000
_MAX_WILD_LEVELS = 3
# Refused even inside a readable path: devices (to bash, also /dev/tcp), and processes' environment and memory.
_NEVER_READABLE = re.compile(r"/dev/.*|/proc/kcore|/proc/.*/(environ|mem)", re.DOTALL)
# These lead elsewhere for the command than for the process that checks it.
_OWN_PROCESS = re.compile(r"(\A|/)(self|thread-self|dev/+fd)/")


@dataclass(frozen=True)
class Files:
    """A command's working directory, and the paths that it may read unasked."""

    directory: Path
    # With symlinks resolved.
    readable: tuple[Path, ...]

    def resolve(self, name: str) -> Path:
        return Path(os.path.realpath(self.directory / name))

    def require_readable(self, names: Iterable[str]) -> None:
        for name in names:
            if name in ("-", "/dev/null"):
                continue
            path = self.resolve(name)
            if _NEVER_READABLE.fullmatch(str(path)) or _OWN_PROCESS.search(name):
                raise NotARead(f"{name} may reveal a device's or a process's secrets")
            if not any(path.is_relative_to(root) for root in self.readable):
                raise NotARead(f"it reads {path}, which is outside the readable paths")

    def require_readable_trees(self, names: Iterable[str]) -> None:
        for name in names:
            self.require_readable([name])
            path = self.resolve(name)
            if path in (Path("/"), Path("/dev")) or path.is_relative_to("/proc"):
                raise NotARead(f"searching all of {name} may reveal a device's or a process's secrets")

    def expand(self, word: Word) -> list[str]:
        """As bash does, a wildcard that matches nothing stands for itself."""
        if word.pattern is None:
            return [word.text]
        if sum(map(glob.has_magic, word.pattern.split("/"))) > _MAX_WILD_LEVELS:
            raise NotARead(f"{word.text} has wildcards at more than {_MAX_WILD_LEVELS} levels")
        matches = sorted(islice(glob.iglob(word.pattern, root_dir=self.directory), _MAX_MATCHES + 1))
        if len(matches) > _MAX_MATCHES:
            raise NotARead(f"{word.text} matches more than {_MAX_MATCHES} files")
        return matches or [word.text]
