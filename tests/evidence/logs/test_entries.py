import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.evidence.logs.entries import entries_of

TRACES = {
    "python": """\
10:00:01 ERROR request failed
Traceback (most recent call last):
  File "a.py", line 1, in f
    g()
KeyError: 'a'
During handling of the above exception, another exception occurred:
Traceback (most recent call last):
  File "a.py", line 3, in f
shop.Refused""",
    "java": """\
10:00:01 WARN pool
java.sql.SQLException: no connection
\tat shop.Pool.take(Pool.java:10)
Caused by: java.net.ConnectException: refused
\tat java.net.Socket.connect(Socket.java:5)
\t... 12 more""",
    "go": """\
panic: runtime error: index out of range
[signal SIGSEGV: segmentation violation]
goroutine 1 [running]:
main.(*Cart).total(0x0, {0x1, 0x2})
\t/src/cart.go:10 +0x1d
main.main()
\t/src/main.go:4 +0x2a
created by main.start
\t/src/main.go:9""",
    "node": """\
TypeError: x is not a function
    at total (/app/cart.js:1:2)
    at main (/app/main.js:3:4)""",
    "postgres": "2026-03-01 10:00:00 UTC STATEMENT: select *\n\tfrom orders",
}


@pytest.mark.parametrize("trace", TRACES.values(), ids=TRACES)
@pytest.mark.parametrize("envelope", ["", "2026-03-01T10:00:00.123456789Z "])
def test_a_trace_is_one_entry(trace, envelope):
    lines = [envelope + line for line in f"started\n{trace}\n\nserved a request".split("\n")]
    assert [entry.text for entry in entries_of(lines)] == [lines[0], envelope + trace, lines[-1]]


def test_the_traces_of_two_sources_may_interleave():
    pairs = zip(TRACES["java"].split("\n"), TRACES["python"].split("\n"), strict=False)
    lines = [f"2026-03-01T10:00:00Z [{source}] {line}" for pair in pairs for source, line in enumerate(pair)]
    assert [(entry.source, len(entry.lines)) for entry in entries_of(lines)] == [("[0]", 6), ("[1]", 6)]


def test_an_indented_document_is_not_one_entry():
    assert len(entries_of(["spec:", "  replicas: 2", "  paused: true"])) == 3


@pytest.mark.parametrize(
    ("line", "time"),
    [
        ("[{}] ready", "2026-03-01 10:00:00,123"),
        ('{{"msg":"ready","ts":"{}"}}', "2026-03-01T10:00:00.5+01:00"),
        ('{{"level":30,"time":{}}}', "1772359200123"),
        ("{} host sshd[1]: ready", "Mar  1 10:00:00"),
        ('10.0.0.1 - - [{} +0000] "GET /"', "01/Mar/2026:10:00:00"),
        ("{} 1 main.go:1] ready", "I0301 10:00:00.000001"),
        ("link 00:11:22:33:44:55 is up{}", ""),
    ],
)
def test_times_are_found_as_the_log_writes_them(line, time):
    assert entries_of([line.format(time)])[0].time == time


@given(st.lists(st.sampled_from("\n".join(TRACES.values()).split("\n")) | st.text("a \t:.(")))
def test_no_line_is_lost_or_moved(lines):
    assert [line for entry in entries_of(lines) for line in entry.lines] == [line for line in lines if line.strip()]
