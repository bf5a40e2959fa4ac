import json

import pytest

from app.llm.faults import fault_in_stream, fault_of_status, reason_in


@pytest.mark.parametrize(
    ("reason", "seconds"),
    [
        ("Quota exceeded. Please retry in 4.1s.", 4.1),
        ("Rate limit reached. Please try again in 1m2.5s. Visit the docs.", 62.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 6 seconds. Please go here", 6),
        ("Try again in 2 minutes", 120),
        ('{"retryDelay": "37s"}', 37),
        ("Try again in a while", 0),
    ],
)
def test_a_delay_is_read_from_the_body_unless_a_header_gives_one(reason, seconds):
    assert fault_of_status(429, reason, {}).retry_after == seconds
    assert fault_of_status(429, reason, {"retry-after": "3"}).retry_after == 3


@pytest.mark.parametrize(
    ("message", "members", "code", "transient"),
    [
        (
            "Request too large for m on tokens per min (TPM): Limit 12000, Requested 15000.",
            {},
            "context_overflow",
            False,
        ),
        (
            "Rate limit reached on tokens per min (TPM): Limit 12000, Used 9000, Requested 5000.",
            {},
            "rate_limited",
            True,
        ),
        ("This request would exceed the rate limit. Reduce the prompt length or try later.", {}, "rate_limited", True),
        (
            "Quota exceeded.",
            {"details": [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]},
            "rate_limited",
            False,
        ),
    ],
)
def test_a_429_is_retried_only_if_waiting_can_help(message, members, code, transient):
    fault = fault_of_status(429, reason_in(json.dumps({"error": {"message": message, **members}}).encode()), {})
    assert (fault.code, fault.transient) == (code, transient)


def test_a_rate_limit_within_a_stream_is_one():
    fault = fault_in_stream({"error": {"code": "rate_limit_exceeded", "message": "Please try again in 3s."}})
    assert (fault.code, fault.retry_after) == ("rate_limited", 3)


@pytest.mark.parametrize(
    ("reason", "blamed"),
    [
        ("[{'type': 'extra_forbidden', 'loc': ['body', 'messages', 2, 'reasoning_content']}]", {"reasoning_content"}),
        ("messages.2: property 'reasoning_details' is unsupported", {"replayed_fields"}),
        ("Unrecognized request argument supplied: store", {"store"}),
        ("Corrupted thought signature.", {"signed_reasoning"}),
        ("Conversation roles must alternate user/assistant/user/assistant/...", {"loose_role_order"}),
        ("Invalid 'messages[2].tool_calls[0].id': string too long.", {"long_ids"}),
        ("The model does not exist", set()),
    ],
)
def test_a_refusal_names_what_to_leave_out(reason, blamed):
    assert fault_of_status(400, reason, {}).blamed == blamed
