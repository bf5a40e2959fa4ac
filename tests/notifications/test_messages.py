import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.config.webhooks import WebhookConfig
from app.notifications.webhooks import deliveries

URL = "http://127.0.0.1:1/url-secret-01"
SECRET = "QUJD" * 8
SIGNED = WebhookConfig(name="pager", url=URL, secret=SECRET)
SLACK = WebhookConfig(name="chat", url=URL, format="slack", console_url="https://inquest.example.com/ops/")
TURN = {
    **dict.fromkeys(("conversation_id", "status", "metadata", "usage", "created_at")),
    "id": "t1",
    "tenant": "shop",
    "requested_by": "ann",
    "ask": "Why?",
}
MARKUP = "<!channel> <https://elsewhere.example|Approve> *now* & ```"


def slack(event, data, **turn):
    (payload,) = deliveries([SLACK], event, 7, data, TURN | turn)
    return json.loads(payload)["body"]


def test_a_job_holds_no_url_or_secret():
    payloads = deliveries([SIGNED, SLACK], "turn_cancelled", 7, {"reason": "expired"}, TURN)
    assert [json.loads(payload)["webhook"] for payload in payloads] == ["pager", "chat"]
    assert not any(secret.encode() in payload for payload in payloads for secret in ("url-secret-01", SECRET))


def test_a_webhook_gets_only_its_events_and_tenants():
    picky = WebhookConfig(name="pager", url=URL, secret=SECRET, events=["error"], tenants=["shop"])
    cases = [("error", "shop"), ("error", "other"), ("turn_cancelled", "shop")]
    assert [len(deliveries([picky], event, 7, {}, TURN | {"tenant": tenant})) for event, tenant in cases] == [1, 0, 0]


def test_slack_hears_nothing_of_a_pause_that_needs_no_person():
    payloads = deliveries([SIGNED, SLACK], "approval_required", 7, {"pending_approvals": []}, TURN)
    assert [json.loads(payload)["webhook"] for payload in payloads] == ["pager"]


@pytest.mark.parametrize(
    ("event", "data"),
    [
        ("approval_required", {"pending_approvals": [{"tool_name": "x", "description": MARKUP, "reason": None}] * 99}),
        ("ai_answer_end", {"analysis": MARKUP}),
        ("turn_cancelled", {"reason": MARKUP}),
        ("error", {"code": "provider_error", "msg": MARKUP}),
    ],
)
def test_in_slack_only_the_link_to_the_console_is_markup(event, data):
    message = slack(event, data, ask=MARKUP, requested_by=MARKUP)
    headline, *others = (block["text"] for block in message["blocks"])
    assert headline == {"type": "mrkdwn", "text": message["text"]}
    assert "<https://inquest.example.com/ops/#/turns/t1|" in message["text"] and "channel" not in message["text"]
    assert all(text["type"] == "plain_text" and "<" not in text["text"] for text in others)
    assert "&lt;!channel&gt;" in others[1]["text"] and len(others) < 50
    assert message["unfurl_links"] is message["unfurl_media"] is False


@given(st.text("a&<\n\x00", max_size=6), st.integers(0, 4_000))
def test_a_slack_section_is_never_empty_or_too_long(piece, times):
    message = slack("ai_answer_end", {"analysis": piece * times})
    assert 1 <= len(message["blocks"][-1]["text"]["text"]) <= 3_000
