"""Lets the processes of one replica count into the same metrics. It must not import prometheus_client."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_metrics() -> Iterator[None]:
    """For the parent, around its workers' lives. They must be spawned: the variable is read once, at import."""
    given = os.environ.get(FOLDER_VARIABLE)
    # A new folder each time, or the counts of an earlier run would be added in.
    with TemporaryDirectory(prefix="inquest-metrics-", dir=given or None) as folder:
        os.environ[FOLDER_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[FOLDER_VARIABLE]
            if given:
                os.environ[FOLDER_VARIABLE] = given
