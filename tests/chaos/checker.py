"""Holds four accounts of each turn against each other: the target's, the journal's, the client's and the model's."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from tests.chaos.story import ENDINGS, WRITES
from tests.chaos.witness import result_for
from tests.support.api import Events
from tests.support.histories import request_faults

KINDS = (
    "write repeated",
    "write unapproved",
    "write on a stale plan",
    "tool ran ahead of the journal",
    "journal untrue",
    "outcome lost for no fault",
    "turn stuck",
    "turn repeated",
    "turn ended wrongly",
    "event lost",
    "events inconsistent",
    "history invalid",
    "due time repeated",
    "due time lost",
    "runs overlapped",
    "change told wrongly",
    "wrong answer",
    "replica misbehaved",
)


@dataclass
class Stored:
    """A turn as the API gives it once all is quiet."""

    turn: dict
    events: Events
    attempts: list[dict]
    messages: list[dict]

    @classmethod
    def fetch(cls, api, turn_id):
        turn = api.turn(turn_id)
        events = api.events(turn_id) if turn["finished_at"] else Events()
        return cls(
            turn, events, api.attempts(turn_id), api.fetch(f"/v1/conversations/{turn['conversation_id']}")["messages"]
        )

    @property
    def ran_out_of_takeovers(self):
        return "lost its worker" in (self.turn["error"] or {}).get("message", "")


def violations(story, stored, effects):
    """Pairs of one of `KINDS` and its detail. `effects` maps a call's key to what the target received for it."""
    yield from story.complaints
    if stored is None:
        return
    if len(story.turn_ids) > 1:
        yield "turn repeated", f"one Idempotency-Key gave {story.turn_ids}"
    by_key = {attempt["proposed_arguments"]["key"]: attempt for attempt in stored.attempts}
    for key, tool in story.tools.items():
        yield from _side_effects(story, key, tool, effects[key])
        yield from _journal(story, key, by_key.get(key), effects[key])
    if not stored.turn["finished_at"]:
        yield "turn stuck", f"it is still {stored.turn['status']}"
        return
    yield from _ending(story, stored)
    yield from _events(story, stored)
    yield from _history(story, stored)


def needless_unknowns(story, stored, faults):
    """Only a cancel or a fault may cost a write its outcome. Another tenant's load or a reload may not."""
    for attempt in stored.attempts if stored and story.cancel_after is None else ():
        if attempt["status"] == "outcome_unknown":
            times = (datetime.fromisoformat(attempt[name]).timestamp() for name in ("started_at", "finished_at"))
            if not faults.could_explain(*times):
                yield "outcome lost for no fault", attempt["result"]


def _side_effects(story, key, tool, effects):
    if tool in WRITES and len(effects) > 1:
        yield "write repeated", f"{key} reached the target {len(effects)} times"
    if effects and story.versions[key]:
        yield "write on a stale plan", f"{key} ran, although its target moved while it waited"
    for count, effect in enumerate(effects, start=1):
        if effect.executions is not None and effect.executions < count:
            yield "tool ran ahead of the journal", f"run {count} of {key} found {effect.executions} committed"
        approved = [v.arguments for at, v in story.sent.get(key, ()) if v.approved and at < effect.at]
        overruled = any(not v.approved or v.arguments != effect.arguments for v in story.accepted.get(key, ()))
        if "write" in tool and (effect.arguments not in approved or overruled):
            yield "write unapproved", f"{effect.arguments} ran; accepted were {story.accepted.get(key)}"


def _journal(story, key, attempt, effects):
    if attempt is None:
        if effects:
            yield "journal untrue", f"{key} ran and has no attempt"
        return
    status, accepted = attempt["status"], story.accepted.get(key, ())
    untruths = {
        "fewer executions than the target saw": attempt["executions"] < len(effects),
        "other arguments or another id than the target saw": any(
            (effect.arguments, effect.attempt_id) != (attempt["arguments"], attempt["id"]) for effect in effects
        ),
        "a result that the target did not give": status == "succeeded"
        and (not effects or attempt["result"] != result_for(key)),
        "a late result that the target did not give": bool(attempt["late_result"]) and not effects,
        "no sign that the write took effect": bool(effects)
        and attempt["effect"] == "write"
        and status not in ("succeeded", "outcome_unknown", "running"),
        "a stale plan that had not moved": attempt["error_code"] == "stale_plan"
        and not (story.versions[key] or "There was no answer" in attempt["result"]),
        "another decision than the one accepted": any(
            attempt["decided_by"] is None or verdict.approved == (status == "denied") for verdict in accepted
        ),
    }
    yield from (("journal untrue", f"{key} is {status}, with {what}") for what, found in untruths.items() if found)


def _ending(story, stored):
    status = stored.turn["status"]
    if story.status_after_cancel not in (None, status):
        yield "turn ended wrongly", f"its cancel answered {story.status_after_cancel}, but it is {status}"
    if (status == "cancelled" and story.cancel_after is None) or (
        status == "failed" and not stored.ran_out_of_takeovers
    ):
        yield "turn ended wrongly", f"{status}: {stored.turn['error']}"
    if status == "completed" and (stored.turn["analysis"], len(stored.attempts)) != (story.answer, len(story.tools)):
        yield "turn ended wrongly", "its answer or its calls are not the model's"
    if still_open := [attempt["status"] for attempt in stored.attempts if not attempt["finished_at"]]:
        yield "journal untrue", f"the turn has ended with attempts {still_open}"


def _events(story, stored):
    events = stored.events
    if [event.id for event in events] != list(range(1, stored.turn["last_event_id"] + 1)):
        yield "event lost", f"the replay has ids {[event.id for event in events]} of {stored.turn['last_event_id']}"
        return
    if gone := [seen for seen in story.sightings if events[seen.id - 1 : seen.id] != [seen]]:
        yield "event lost", f"a client saw {gone[0]}, which the replay lacks"
    if unseen := {event.id for event in events} - {seen.id for seen in story.sightings}:
        yield "event lost", f"the client never got {sorted(unseen)}"
    if ENDINGS.get(events[-1].name) != stored.turn["status"]:
        yield "events inconsistent", f"a {stored.turn['status']} turn ends with {events[-1].name}"
    calls = Counter(attempt["tool_call_id"] for attempt in stored.attempts)
    if Counter(data["id"] for data in events.all("start_tool_calling")) != calls:
        yield "events inconsistent", "not every call is announced once"
    told = Counter(
        (data["tool_call_id"], data["result"].get("error_code")) for data in events.all("tool_calling_result")
    )
    if told != Counter((attempt["tool_call_id"], attempt["error_code"]) for attempt in stored.attempts):
        yield "events inconsistent", "the results are not the journal's, once each"
    shown = ""
    for event in events:
        whole = {"ai_message": "content", "ai_answer_end": "analysis"}.get(event.name)
        if whole and shown != event.data[whole]:
            yield "events inconsistent", f"the deltas before event {event.id} give {shown!r}"
        if whole or event.name == "step_restarted":
            shown = ""
        elif event.name == "ai_message_delta":
            shown += event.data["content"]


def _history(story, stored):
    follow_up = {
        "messages": [*stored.messages, {"role": "user", "content": "And now?"}],
        "tools": [{"function": {"name": "read"}}],
    }
    yield from (("history invalid", fault) for fault in request_faults(follow_up))
    attempts = {attempt[name]: attempt for attempt in stored.attempts for name in ("tool_call_id", "provider_call_id")}
    for message in (m for request in (*story.requests, follow_up) for m in request["messages"] if m["role"] == "tool"):
        attempt = attempts.get(message["tool_call_id"])
        if attempt is None:
            yield "history invalid", f"the model got a result for {message['tool_call_id']}, which has no attempt"
            continue
        says_success = result_for(attempt["arguments"]["key"]) in message["content"]
        says_unknown = "unknown" in message["content"].lower()
        if (says_success, says_unknown) != (attempt["status"] == "succeeded", attempt["status"] == "outcome_unknown"):
            yield "history invalid", f"the model was told {message['content']!r} of a call that is {attempt['status']}"
