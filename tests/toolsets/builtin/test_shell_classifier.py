from pathlib import Path

import pytest

from app.toolsets.builtin.shell.classifier import Read, Write, classify
from app.toolsets.builtin.shell.files import Files
from tests.support.shell import READS, WRITES


@pytest.mark.parametrize("command", READS)
def test_inspection_is_a_read(scratch, command):
    verdict = classify(command.replace("LOGS", str(scratch.readable[0])), scratch)
    assert isinstance(verdict, Read), verdict


@pytest.mark.parametrize("command", WRITES)
def test_anything_else_is_a_write(scratch, command):
    assert isinstance(classify(command.replace("LOGS", str(scratch.readable[0])), scratch), Write)


@pytest.mark.parametrize(
    "command",
    [
        "uname\ntouch made",
        "uname\n\\touch made",
        "uname | cat | cat\ntouch made 2>&1",
        "uname # a comment \\\ntouch made",
        "uname\r\ntouch made",
        "echo a\r#; touch made",
        "echo \\ #; touch made",
        "echo a\\\n#; touch made",
        "echo ''#; touch made",
        "kubectl get sec\\\nrets",
        "sort -\\\no made",
        "cat <<EOF\n$(touch made)\nEOF",
        'echo "$\\\n(touch made)"',
        "awk '{print 1,\n2 > \"made\"}'",
        "sed 'p\nw made'",
        "uname \x00",
        "uname \ud800",
    ],
)
def test_line_breaks_and_odd_blanks_hide_nothing(scratch, command):
    assert isinstance(classify(command, scratch), Write)


@pytest.mark.parametrize("command", ["uname\n\ndf -h\n", "df \\\n  -h |\n  sort", "# disks\ndf -h # all\nuname"])
def test_a_read_may_span_lines(scratch, command):
    assert isinstance(classify(command, scratch), Read)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("df | tee made", "tee is not known to only read"),
        ("sort -nro made", "sort: the flag -o is not known"),
        ("echo a > made", "it redirects to made"),
        ("echo $(id)", "a command substitution"),
        ("kubectl get pods,secrets", "kubectl: it reads Kubernetes secrets"),
        ("cat logs/outside", "private, which is outside the readable paths"),
        ("echo " + "a" * 8000, "longer than the 8000 characters"),
        ("ls" + " *" * 17, "more than 16 wildcards"),
    ],
    ids=lambda value: value[:30],
)
def test_a_write_says_why(scratch, command, reason):
    assert reason in classify(command, scratch).reason


@pytest.mark.parametrize(
    "command",
    ["cat /proc/1/environ", "cat /proc/1/task/1/environ", "grep -r a /proc/1", "grep -r a /", "cat </dev/tcp/a/1"],
)
def test_the_environment_and_devices_stay_closed_when_everything_is_readable(command):
    everything = Files(Path("/"), (Path("/"),))
    assert isinstance(classify("cat /proc/1/status", everything), Read)
    assert isinstance(classify(command, everything), Write)


def test_a_long_chain_does_not_exhaust_the_stack(scratch):
    assert isinstance(classify("id&&" * 1900 + "id", scratch), Read)
