import subprocess
import sys

import pytest

from tests.chaos.source import CUTS, copy_source
from tests.support.service import scratch_environment


@pytest.mark.parametrize("safeguard", CUTS)
def test_a_replica_would_import_the_cut_copy(tmp_path, safeguard):
    source = copy_source(tmp_path / "source", without=safeguard)

    found = subprocess.check_output(
        [sys.executable, "-P", "-c", "import app; print(app.__path__[0])"],
        env=scratch_environment(tmp_path, PYTHONPATH=source),
        text=True,
    )

    assert found.strip() == str(source / "app")
    for name, old, _ in CUTS[safeguard]:
        text = (source / name).read_text()
        compile(text, name, "exec")
        assert old not in text
