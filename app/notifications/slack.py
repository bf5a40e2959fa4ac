"""A turn's event as a message for a Slack incoming webhook."""

import html
from collections.abc import Iterator

from app.domain.json_types import Json
from app.redaction.hygiene import clean, shorten

_TITLES = {
    "approval_required": "Inquest needs an approval",
    "ai_answer_end": "Inquest has an answer",
    "turn_cancelled": "An Inquest turn was cancelled",
    "error": "An Inquest turn failed",
}
# Slack refuses a section of more than 3,000 characters, and a message of more than 50 blocks.
_SECTION_CHARS = 3_000
_MOST_CALLS = 10
_ASK_CHARS = 500


def slack_message(event_name: str, data: Json, turn: Json, link: str) -> Json | None:
    """None for a pause that waits only for the client's own tools, since no person is needed."""
    if event_name == "approval_required" and not data["pending_approvals"]:
        return None
    action = "Review it" if event_name == "approval_required" else "Open it"
    headline = f"*{_TITLES[event_name]}.* <{_escape(link)}|{action} in the console>"
    question = f"{turn['requested_by']} asked: {shorten(turn['ask'], _ASK_CHARS)}"
    return {
        # Shown in notifications and read as markup, so it holds nothing from a user, a model or a tool.
        "text": headline,
        "blocks": [
            {"type": "section", "text": {"type": "mrkdwn", "text": headline}},
            *map(_plain_section, (question, *_details(event_name, data))),
        ],
        # Slack would fetch any URL that it unfurls, and a model can put data in one.
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _details(event_name: str, data: Json) -> Iterator[str]:
    if event_name == "approval_required":
        calls = data["pending_approvals"]
        for call in calls[:_MOST_CALLS]:
            yield f"{call['tool_name']}: {call['description']}\n{call['reason'] or ''}"
        if len(calls) > _MOST_CALLS:
            yield f"And {len(calls) - _MOST_CALLS} more."
    elif event_name == "ai_answer_end":
        yield data["analysis"]
    elif event_name == "turn_cancelled":
        yield f"Reason: {data['reason']}"
    else:
        yield f"{data['code']}: {data['msg']}"


def _plain_section(text: str) -> Json:
    text, room = clean(text).strip() or "(empty)", _SECTION_CHARS
    # Escaping lengthens the text, and a cut after it could split an entity.
    while len(escaped := _escape(shorten(text, room))) > _SECTION_CHARS:
        room = room * 9 // 10
    return {"type": "section", "text": {"type": "plain_text", "text": escaped, "emoji": False}}


def _escape(text: str) -> str:
    """Slack's three control characters, with which text could mention a channel or disguise a link."""
    return html.escape(text, quote=False)
