from hypothesis import given
from hypothesis import strategies as st

from app.evidence.traces.outline import outline
from app.evidence.traces.summary import summarise
from app.evidence.traces.tree import Span, Trace


def span(name, parent, start, end, **keys):
    return Span(name, parent, "s", name.rstrip("0123456789"), start * 1000, (end - start) * 1000, **keys)


def critical(*spans):
    return {span.id: time // 1000 for span, time in Trace("t", spans).critical.items()}


def test_of_calls_made_at_once_only_the_last_to_end_is_waited_for():
    calls = [span("auth", "root", 0, 10), span("fast", "root", 10, 40), span("slow", "root", 10, 90)]
    assert critical(span("root", None, 0, 100), *calls, span("db", "slow", 20, 80)) == {
        "root": 10,
        "auth": 10,
        "slow": 20,
        "db": 60,
    }


def test_a_child_is_cut_to_its_parent_and_one_that_is_not_awaited_counts_for_nothing():
    late, consumer = span("late", "root", 60, 500), span("consumer", "root", 10, 900, is_awaited=False)
    assert critical(span("root", None, 0, 100), late, consumer) == {"root": 60, "late": 40}


def test_a_child_that_outlasts_its_parent_takes_no_time_from_one_that_was_waited_for():
    spans = [span("root", None, 0, 100), span("background", "root", 0, 900), span("db", "root", 0, 95)]
    assert critical(*spans) == {"root": 0, "db": 95, "background": 5}


def test_a_failure_begins_in_the_deepest_failed_span_even_under_one_that_did_not_fail():
    spans = [span("root", None, 0, 9, error=""), span("proxy", "root", 1, 8), span("db", "proxy", 2, 3, error="full")]
    assert [origin.id for origin in Trace("t", spans).failure_origins] == ["db"]


def test_a_brief_failure_among_thousands_of_spans_is_shown():
    calls = [span(f"get{n}", "root", n, n + 1, error="refused" if n == 1_234 else None) for n in range(3_000)]
    text = outline(Trace("t", [span("root", None, 0, 3_000), *calls]))
    assert "+1.23s 1ms s get FAILED refused" in text and "[2,999x s get; 3.00s in all]" in text and len(text) < 600


def test_a_chain_of_any_depth_is_read():
    chain = [span(f"call{n}", f"call{n - 1}" if n else None, n, 20_000 - n, error="deep") for n in range(5_000)]
    text = outline(Trace("t", chain))
    assert "... > s call" in text and len(text) < 10_000


def test_a_failure_that_fails_requests_comes_before_a_commoner_one_that_is_survived():
    def request(number, name, is_fatal):
        root = span("root", None, 0, 9, error="" if is_fatal else None)
        return Trace(str(number), [root, span(name, "root", 1, 2, error=f"no answer after {number}ms")])

    lines = summarise([request(n, "db" if n == 7 else "cache", n == 7) for n in range(20)]).splitlines()
    assert "s db: no answer after 7ms (1 trace, of which 1 failed" in lines[1]
    assert "s cache: no answer after 0ms (19 traces, of which 0 failed" in lines[2]


def test_the_operation_that_grew_is_named_and_not_the_one_that_is_always_long():
    def request(lock):
        return Trace(
            "t",
            [span("root", None, 0, 100 + lock), span("render", "root", 0, 100), span("lock", "root", 100, 100 + lock)],
        )

    *_, heading, line = summarise([request(150)] * 3, earlier=[request(1)] * 3).splitlines()
    assert heading.startswith("  3 took over 202ms") and line == "    1ms -> 150ms: s root > s lock"


IDS = st.sampled_from("abcdef")
SPANS = st.builds(
    Span, IDS, st.none() | IDS, IDS, IDS, st.integers(0, 50), st.integers(0, 50), st.none() | IDS, st.booleans()
)


@given(st.lists(SPANS, min_size=1, max_size=30))
def test_any_spans_make_a_tree_whose_critical_path_adds_up(spans):
    trace = Trace("t", spans)
    assert sum(trace.critical.values()) == trace.root.duration and min(trace.critical.values()) >= 0
    assert all(trace.path_to(span, 99)[0] in trace.roots for span in spans)
    assert bool(trace.failure_origins) == any(span.error is not None for span in spans)
    assert trace.root.name in outline(trace) and trace.root.name in summarise([trace], [trace])
