"""Commands that the shell toolset must take for reads and for writes."""

from pathlib import Path


def _commands(name):
    lines = (Path(__file__).parents[1] / "toolsets" / "builtin" / name).read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


READS = _commands("shell_reads.txt")
WRITES = _commands("shell_writes.txt")
