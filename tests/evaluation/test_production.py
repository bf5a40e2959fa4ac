"""What the simulated shop shows of one pod, and that its views agree."""

import re

import pytest

from app.evaluation.production.apps import APPS, REQUESTS_PER_SECOND
from app.evaluation.production.containers import pod_status
from app.evaluation.production.logs import read_log
from app.evaluation.production.metrics import Meter
from app.evaluation.production.pods import Clock, Pod, Route, State, Stop
from app.evaluation.systems.kubelet import NoLog


class Stopped(Clock):
    def now(self):
        return 1_800_000_000


CLOCK = Stopped(skipped=86_400)


def serving(*errors):
    return State(routes=(Route("GET /query", REQUESTS_PER_SECOND, 0.02, errors),))


def pod(*history):
    timed = [(CLOCK.now() - minutes_ago * 60, state) for minutes_ago, state in history]
    return Pod("search-1", "192.0.2.2", {"app": "search"}, "search:1", APPS["search"], history=timed)


def test_the_log_and_the_metrics_count_the_same_requests_and_failures():
    failing = pod((600, serving()), (20, serving(("first", 0.2), ("second", 0.5))), (5, serving()))
    lines = list(read_log(failing, False, CLOCK))
    assert len(lines) > 50_000 and lines == list(read_log(failing, False, CLOCK))
    exposition = Meter("shop", CLOCK).exposition([failing], whole=True)
    for code in ("200", "500"):
        counted = float(re.findall(rf'code="{code}"}} (\d+)', exposition)[-1])
        assert sum(f"GET /query {code}" in line for _, line in lines) == pytest.approx(counted, rel=0.03)
    began = min(at for at, line in lines if "GET /query 500" in line).timestamp()
    first_counted = int(re.search(r'code="500"} [1-9]\d* (\d+)', exposition)[1]) / 1_000
    assert began == pytest.approx(first_counted, abs=15)
    assert began == pytest.approx(CLOCK.now() - CLOCK.skipped - 20 * 60, abs=2)


def test_a_crash_loop_has_as_many_restarts_as_its_age_allows_in_every_view():
    crashing = pod((600, serving()), (12, State(Stop("Error", "cannot decode", 1))))
    (status,) = pod_status(crashing, "search", CLOCK)["containerStatuses"]
    # After 10, 30, 70, 150, 310 and 610 seconds.
    assert (status["restartCount"], status["state"]["waiting"]["reason"]) == (6, "CrashLoopBackOff")
    assert re.findall(r"restarts_total{.*} (\d+)", Meter("shop", CLOCK).exposition([crashing], whole=True))[-1] == "6"
    at, last_words = next(read_log(crashing, True, CLOCK))
    assert (f"{at:%FT%TZ}", last_words) == (status["lastState"]["terminated"]["finishedAt"], "FATAL cannot decode")


@pytest.mark.parametrize(("state", "previous"), [(State(Stop("ImagePullBackOff", "")), False), (serving(), True)])
def test_a_run_that_never_was_has_no_log(state, previous):
    with pytest.raises(NoLog):
        read_log(pod((5, state)), previous, CLOCK)
