import os
import shutil
from glob import glob

import pytest

# Debian keeps servers off an ordinary user's PATH.
_ALSO_IN = ["/usr/sbin", *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)]


def require_program(name):
    """The path of a program that the test needs. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *_ALSO_IN]))
    if path is None:
        unavailable(f"{name} is not installed")
    return path


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI skips nothing", pytrace=False)
    pytest.skip(f"{reason}; see docs/how-to/development.md")
