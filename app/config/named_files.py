"""The files that a config is made from, and a cheap way to see that one has changed."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel

from app.config.root import Config
from app.config.user_functions import FunctionName

# The keys whose files are read when the config is loaded.
_FILE_KEYS = ("path", "skills", "ca_file", "kubeconfig")

Stamp = tuple[int, int, int] | None


def named_files(config: Config) -> frozenset[Path]:
    """Includes, runbooks, Python files, certificates and kubeconfigs. Some are folders."""
    return frozenset(_files_in(config))


def _files_in(value: object, key: str = "") -> Iterator[Path]:
    if isinstance(value, Path) and key in _FILE_KEYS:
        yield value
    elif isinstance(value, FunctionName) and isinstance(value.source, Path):
        yield value.source
    elif isinstance(value, BaseModel | Mapping):
        for name, item in (value if isinstance(value, Mapping) else vars(value)).items():
            yield from _files_in(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _files_in(item, key)


def files_under(folder: Path) -> list[Path]:
    # Unlike Path.glob, this follows links and skips hidden folders, as a mounted ConfigMap needs.
    found = (folder / name for name in sorted(glob.iglob("**", root_dir=folder, recursive=True)))
    return [path for path in found if not path.is_dir()]


def stamp(path: Path) -> Stamp:
    """Of the file that the path leads to now: Kubernetes updates a mounted file by swapping a link."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns, found.st_size


def stamps(paths: Iterable[Path]) -> dict[Path, Stamp]:
    """Blocks. A folder stands for the files under it."""
    return {file: stamp(file) for path in paths for file in (files_under(path) if path.is_dir() else [path])}
