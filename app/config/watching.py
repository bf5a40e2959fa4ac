"""Reads the config, and tells when the files behind it have changed."""

from collections.abc import Callable
from pathlib import Path

from app.config.loading import load_config
from app.config.named_files import Stamp, named_files, stamps
from app.config.root import Config


class ConfigSource:
    """The config file and the files that it names. Its methods block."""

    def __init__(self, path: Path | None, load: Callable[[Path | None], Config] = load_config) -> None:
        self._path = path
        self._load = load
        self._named: frozenset[Path] = frozenset()
        self._as_read: dict[Path, Stamp] = {}
        self._as_last_seen: dict[Path, Stamp] = {}

    def read(self) -> Config:
        """Raises StartupError."""
        while True:
            # Stamped before they are read, so that an edit in between shows as a change.
            self._as_read = self._as_last_seen = self._stamps()
            config = self._load(self._path)
            if (named := named_files(config)) == self._named:
                return config
            self._named = named

    def has_changed(self) -> bool:
        """True only once the files have stayed the same since the last look, as one may be half written."""
        before, self._as_last_seen = self._as_last_seen, self._stamps()
        return before == self._as_last_seen != self._as_read

    def _stamps(self) -> dict[Path, Stamp]:
        return stamps([self._path, *self._named] if self._path else [])
