"""The scripted model must say what the tools said, whatever that was."""

import json

import pytest

from app.demo.scripted_model import next_reply
from tests.support.provider import Call


def metrics(release, error_percent):
    earlier = [
        {"release": "7.0", "checkouts": 90, "error_percent": 1},
        {"release": "7.1", "checkouts": 90, "error_percent": 40},
    ]
    current = {"release": release, "checkouts": 50, "error_percent": error_percent}
    return json.dumps({"current": current, "earlier": earlier})


def play(**outputs):
    """The calls that the model makes, and its answer, when each tool gives its outputs in turn."""
    messages, made = [{"role": "user", "content": "Why?"}], []
    while (reply := next_reply(messages)).calls:
        calls = [Call(name, arguments) for name, arguments in reply.calls.items()]
        made += reply.calls.items()
        messages.append({"role": "assistant", "content": reply.text, "tool_calls": [call.wire() for call in calls]})
        messages += [{"role": "tool", "tool_call_id": c.id, "content": outputs[c.name].pop(0)} for c in calls]
    return dict(made), reply.text


@pytest.mark.parametrize(
    ("afterwards", "verdict"), [(metrics("7.0", 0), "Recovered"), (metrics("7.0", 55), "Still failing")]
)
def test_it_follows_the_evidence_of_another_incident(afterwards, verdict):
    calls, answer = play(
        shop_metrics=[metrics("7.2", 64), afterwards],
        shop_logs=["10:00:01 ERROR release=7.2 POST /checkout 500 TimeoutError() in reserve_stock"],
        shop_releases=[json.dumps([{"version": "7.2", "summary": "Reserve stock", "at": "10:00:00"}])],
        shop_rollback=["done"],
    )
    assert calls["shop_rollback"] == {"version": "7.0"}
    for fact in (verdict, "64% of 50", "TimeoutError()", "reserve_stock", "Reserve stock"):
        assert fact in answer


@pytest.mark.parametrize(("output", "verdict"), [(metrics("7.2", 0), "healthy"), ("Refused", "cannot name a cause")])
def test_it_proposes_nothing_without_evidence(output, verdict):
    calls, answer = play(shop_metrics=[output], shop_logs=["nothing"])
    assert "shop_rollback" not in calls
    assert verdict in answer
