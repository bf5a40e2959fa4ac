"""Paths in a config file are relative to that file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def folder_of_file(info: ValidationInfo) -> Path:
    """The working directory for a config that came from no file."""
    return (info.context or {}).get("folder") or Path.cwd()


def _anchored(path: Path, info: ValidationInfo) -> Path:
    try:
        return folder_of_file(info) / path.expanduser()
    except RuntimeError:
        raise ValueError("the home folder that it starts with is unknown") from None


ConfigPath = Annotated[Path, AfterValidator(_anchored)]
