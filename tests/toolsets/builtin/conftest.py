import gzip

import pytest

from app.evaluation.systems.kubernetes import PROGRAMS, running_cluster, running_controllers
from app.toolsets.builtin.shell.files import Files
from tests.support.programs import require_program


@pytest.fixture(scope="session")
def controlled_cluster():
    """An API server with the controllers of workloads. Modules share it, so each keeps to its own namespaces."""
    for program in (*PROGRAMS, "kube-controller-manager"):
        require_program(program)
    with running_cluster() as running, running_controllers(running):
        yield running


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A working directory in which only `logs` is readable. Every file outside it holds the word CLASSIFIED."""
    folder = tmp_path_factory.mktemp("scratch").resolve()
    for name in ("logs", "logs-old", "flags"):
        (folder / name).mkdir()
    (folder / "logs/app.log").write_text("start\nerror 1\nerror 1\nend\n")
    (folder / "logs/other.log").write_text("fine\n")
    (folder / "logs/old.gz").write_bytes(gzip.compress(b"old error\n"))
    for name in ("private", "logs-old/app.log", "flags/-omade"):
        (folder / name).write_text("CLASSIFIED\n")
    (folder / "logs/inside").symlink_to("app.log")
    (folder / "logs/outside").symlink_to("../private")
    (folder / "logs/up").symlink_to("..")
    return Files(folder, (folder / "logs",))
