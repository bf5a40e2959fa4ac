import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from app.config.webhooks import WebhookConfig
from app.demo.loopback import free_port
from app.domain.jobs import Job, RetryLater
from app.notifications.webhooks import open_sender
from tests.support.postgres import sql
from tests.support.provider import Reply
from tests.support.receiver import running_receiver
from tests.support.waiting import eventually

SECRET = "whsec_" + "c2lnbmluZyBzZWNyZXQg" * 2
PATH = "/in/url-secret-01"


@pytest.fixture(scope="module")
def receiver():
    with running_receiver() as running:
        yield running


@pytest.fixture(scope="module")
def notifying(launch_for_module, receiver):
    signed = {"name": "pager", "url": receiver.url + PATH, "secret": SECRET, "first_retry_seconds": 0.05}
    slack = {"name": "chat", "url": f"{receiver.url}/slack", "format": "slack", "console_url": "http://localhost:8080"}
    return launch_for_module(webhooks=[{**signed, "max_attempts": 3}, {**slack, "events": ["approval_required"]}])


def posts_about(receiver, turn_id, count, path=PATH):
    def arrived():
        posts = [post for post in receiver.posts[path] if turn_id.encode() in post.body]
        return len(posts) >= count and posts

    return eventually(arrived)


def verified(post):
    return Webhook(SECRET).verify(post.body, dict(post.headers))


def test_a_pause_and_an_answer_arrive_signed(notifying, receiver, provider, target):
    script = provider.script(target.probe().call("write"), "Fixed, naïvely.")
    pause = notifying.api.pause(script.ask, metadata={"ticket": 7})
    (asking,) = posts_about(receiver, pause["turn_id"], 1)
    message = verified(asking)
    assert (message["type"], message["data"]["pending_approvals"]) == ("approval_required", pause["pending_approvals"])
    assert (
        message["data"]["turn"].items() >= {"status": "paused", "tenant": "default", "metadata": {"ticket": 7}}.items()
    )
    with pytest.raises(WebhookVerificationError):
        verified(asking._replace(body=asking.body + b" "))
    (to_slack,) = posts_about(receiver, pause["turn_id"], 1, "/slack")
    assert f"<http://localhost:8080/#/turns/{pause['turn_id']}|" in to_slack.json()["text"]

    # The message alone is enough to decide with.
    notifying.api.decide(message["data"])
    _, answer = posts_about(receiver, pause["turn_id"], 2)
    assert (verified(answer)["type"], verified(answer)["data"]["analysis"]) == ("ai_answer_end", "Fixed, naïvely.")
    assert answer.headers["webhook-id"] != asking.headers["webhook-id"]


def test_a_cancel_and_a_failure_arrive(notifying, receiver, provider, target):
    cancelled = notifying.api.pause(provider.script(target.probe().call("write")).ask)["turn_id"]
    notifying.api.post(f"/v1/turns/{cancelled}/cancel")
    failed = notifying.api.ask(provider.script(Reply(failures=[400])).ask).last("error")["turn_id"]
    posts = [*posts_about(receiver, cancelled, 2), *posts_about(receiver, failed, 1)]
    assert sorted(verified(post)["type"] for post in posts) == ["approval_required", "error", "turn_cancelled"]


def test_retries_send_the_same_message_follow_no_redirect_and_end(notifying, receiver, provider):
    abandoned = 'inquest_webhook_attempts_total{outcome="abandoned",webhook="pager"}'
    assert f"{abandoned} 0.0" in notifying.api.get("/metrics").text
    receiver.answers[PATH] += [500, (307, {"Location": "/moved"}), 404]
    turn_id = notifying.api.ask(provider.script("Fine.").ask).last("ai_answer_end")["turn_id"]
    eventually(lambda: "Gave up on a message for the webhook pager at attempt 3: status 404" in notifying.log)
    eventually(lambda: not sql(notifying.database, "SELECT id FROM pgqueuer"))
    posts = posts_about(receiver, turn_id, 3)
    assert f"{abandoned} 1.0" in notifying.api.get("/metrics").text
    assert len(posts) == 3 and all(map(verified, posts)) and not receiver.posts["/moved"]
    assert len({(post.headers["webhook-id"], post.body) for post in posts}) == 1
    assert "url-secret-01" not in notifying.log + str(sql(notifying.database, "SELECT l::text FROM pgqueuer_log l"))


async def attempt(url, attempts=0, name="pager", **settings):
    """The seconds until the next attempt, or None if there is to be none."""
    payload = json.dumps({"webhook": name, "turn_id": "t1", "event_id": 7, "body": {}})
    async with open_sender(lambda: [WebhookConfig(name="pager", url=url, secret=SECRET, **settings)]) as sender:
        try:
            await sender.handle(Job(payload, retries=attempts))
        except RetryLater as retry:
            # The queue stores this exception with its causes.
            assert retry.__context__ is None and "url-secret-01" not in str(retry)
            return retry.seconds
    return None


@pytest.mark.parametrize(
    ("answer", "attempts", "wait"),
    [
        (204, 0, None),
        (410, 0, None),
        (503, 0, 5),
        (503, 2, 45),
        (503, 8, 3_600),
        (503, 9, None),
        ((429, {"Retry-After": "120"}), 0, 120),
        ((429, {"Retry-After": "9" * 5_000}), 0, 3_600),
        ((429, {"Retry-After": "soon"}), 0, 5),
    ],
)
async def test_the_wait_grows_and_honours_the_receiver(receiver, answer, attempts, wait):
    receiver.answers["/direct"] = [answer]
    assert await attempt(f"{receiver.url}/direct", attempts) == (wait and pytest.approx(wait, rel=0.21))


async def test_a_receiver_that_is_down_or_hangs_is_tried_again(receiver, caplog):
    receiver.answers["/hangs/url-secret-01"] = ["hang"]
    assert await attempt(f"http://127.0.0.1:{free_port()}{PATH}")
    assert await attempt(f"{receiver.url}/hangs/url-secret-01", timeout_seconds=0.1)
    assert "TimeoutError" in caplog.text and "url-secret-01" not in caplog.text


async def test_a_message_for_a_removed_webhook_goes_nowhere(receiver):
    assert await attempt(f"{receiver.url}/other", name="removed") is None
    assert not receiver.posts["/other"]
