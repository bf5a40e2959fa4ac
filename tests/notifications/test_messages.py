import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.config.webhooks import WebhookConfig
from app.domain.encoding import encode
from app.domain.events import PendingApproval
from app.domain.plans import ShownPlan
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


def pending(plan=None, **fields):
    made_at = datetime(2026, 3, 2, 3, 14, tzinfo=UTC)
    plain = {
        "id": "p1",
        "target": "prod",
        "summary": "Scales web.",
        "detail": "",
        "undoable": False,
        "made_at": made_at,
    }
    call = {"tool_call_id": "c1", "tool_name": "scale", "params": {}, "description": "scale web", "reason": None}
    shown = None if plan is None else ShownPlan(**plain | plan)
    return json.loads(encode(PendingApproval(**call | fields, expires_at=None, plan=shown)))


def sections(*calls, **turn):
    return [block["text"] for block in slack("approval_required", {"pending_approvals": calls}, **turn)["blocks"]]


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
        ("approval_required", {"pending_approvals": [pending(description=MARKUP, rationale=MARKUP)] * 99}),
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


def test_slack_shows_all_that_an_approver_must_know():
    plan = {
        "summary": f"Scales web.\nWarning: It will be reverted. {MARKUP}",
        "detail": f"-3\n+5 {MARKUP}",
        "target": MARKUP,
    }
    given = [{"by": "bo", "at": "2026-03-02T03:15:00Z"}]
    call = pending(
        plan, rationale="It is slow.", approvals=given, approvals_needed=2, approver_groups=["dba"], edited_by="bo"
    )
    _, *shown = sections(call, pending())
    text = "\n".join(section["text"] for section in shown)
    for fact in ("Scales web.", "Warning: It will be", "-3\n+5", "The model says: “It is slow.”", "1 of 2, from dba"):
        assert fact in text
    assert "so far by bo" in text and "Edited by bo" in text and "No plan" in text and "not complete" not in text
    assert [section["text"] for section in shown if section["type"] == "mrkdwn" or "<" in section["text"]] == [
        "Planned <!date^1772421240^{ago}|at 2026-03-02 03:14 UTC>. It *cannot* be undone."
    ]


@given(st.sampled_from(["a", "&", "a\n"]), st.lists(st.sampled_from([1, 400, 20_000]), min_size=1, max_size=12))
def test_a_pause_fits_slack_and_says_when_it_is_not_complete(piece, lengths):
    def call(text):
        plan = {"target": text, "summary": f"{text}\nWarning: Mind this. {''.join(text.split())}", "detail": text}
        return pending(plan, description=text, rationale=text, reason=text)

    texts = [section["text"] for section in sections(*(call(piece * n) for n in lengths), ask=piece * lengths[0])]
    assert len(texts) <= 50 and sum(map(len, texts)) < 12_000 and all(1 <= len(text) <= 3_000 for text in texts)
    shown = sum("scale: " in text for text in texts)
    assert shown == sum("Warning: Mind this." in text for text in texts) >= 1
    assert (shown < len(lengths)) == (f"shows {shown} of {len(lengths)} calls" in texts[-1])
    assert any("omitted" in text for text in texts[2:]) == ("is cut" in texts[-1])
