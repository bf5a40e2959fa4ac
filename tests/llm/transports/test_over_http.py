"""The direct transport, with its retries and fallbacks, against a server that sends exactly what a test says."""

import asyncio
import json
import time
from contextlib import AsyncExitStack
from email.utils import formatdate

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from app.config.models import ModelConfig
from app.llm.faults import fault_of_status
from app.llm.model import ModelError
from app.llm.registry import open_models
from tests.llm.helpers import Heard, assistant, request_of, result, user

KEY = "sk-0123456789"
QUESTION = request_of(user("Why?"))
DONE = b"data: [DONE]\n\n"


def event(chunk):
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def text(content):
    return event({"choices": [{"delta": {"content": content}}]})


STOP = event({"choices": [{"delta": {}, "finish_reason": "stop"}]})
ANSWER = [text("Fine."), STOP, DONE]


def refusal(status, message, retry_after="0.001", **members):
    body = {"error": {"message": message, **members}}
    return web.json_response(body, status=status, headers={"Retry-After": retry_after})


class Server:
    """Gives each request the next answer: a response, or a stream's parts (bytes, or a function to await)."""

    def __init__(self, answers):
        self.answers, self.requests, self.bodies, self.times, self.peers = list(answers), [], [], [], set()

    async def handle(self, request):
        self.bodies.append(await request.json())
        self.requests.append(request)
        self.times.append(time.monotonic())
        self.peers.add(request.transport.get_extra_info("peername"))
        answer = self.answers.pop(0)
        if isinstance(answer, web.Response):
            return answer
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for part in answer:
            await (response.write(part) if isinstance(part, bytes) else part())
        return response


@pytest.fixture
async def serve():
    """Gives a server, and a model on it that also has the model `spare` to fall back on."""
    async with AsyncExitStack() as stack:

        async def start(*answers, path="/v1", **config):
            server, app = Server(answers), web.Application()
            app.router.add_post("/v1/chat/completions", server.handle)
            listening = await stack.enter_async_context(TestServer(app, host="127.0.0.1"))
            shared = {"api_base": str(listening.make_url(path)), "api_key": KEY, "max_retries": 1}
            configs = {
                "main": ModelConfig(**shared | {"model": "openai/org/main"} | config),
                "spare": ModelConfig(model="openai/spare", **shared),
            }
            return server, (await stack.enter_async_context(open_models(configs)))["main"]

        yield start


async def failure_of(model, request=QUESTION):
    with pytest.raises(ModelError) as caught:
        await model.reply(request, Heard())
    return caught.value.code, str(caught.value)


async def forever():
    await asyncio.Event().wait()


async def test_a_request_carries_the_key_the_headers_and_the_extra_body(serve):
    config = {"extra_headers": {"X-Team": "sre"}, "extra_body": {"top_k": 3}}
    server, model = await serve(ANSWER, ANSWER, path="/v1/?api-version=1", **config)
    for _ in range(2):
        assert (await model.reply(QUESTION, Heard())).content == "Fine."
    request, body = server.requests[0], server.bodies[0]
    assert (request.headers["Authorization"], request.headers["X-Team"]) == (f"Bearer {KEY}", "sre")
    assert (body["model"], body["top_k"], request.query["api-version"]) == ("org/main", 3, "1")
    assert len(server.peers) == 1


async def test_a_bom_crlf_comments_and_bytes_that_come_one_by_one_read_like_a_clean_stream(serve):
    stream = b"\xef\xbb\xbf" + text("é\u2028😀") + b": alive\n\n" + text("!").replace(b"data: ", b"data:") + STOP
    parts = [part for byte in stream.replace(b"\n", b"\r\n") for part in (bytes([byte]), lambda: asyncio.sleep(0))]
    _, model = await serve(parts)
    assert (await model.reply(QUESTION, Heard())).content == "é\u2028😀!"


async def test_a_last_event_needs_no_blank_line_after_it(serve):
    _, model = await serve([text("Fine."), STOP.rstrip()], max_retries=0)
    assert (await model.reply(QUESTION, Heard())).finish_reason == "stop"


async def test_a_surrogate_pair_may_be_split_over_two_events(serve):
    halves = [text("HALF").replace(b"HALF", half) for half in (b"\\ud83d", b"\\ude00")]
    _, model = await serve([*halves, DONE])
    assert (await model.reply(QUESTION, Heard())).content == "😀"


async def test_a_server_that_ignores_stream_is_understood(serve):
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in ("read", "write")]
    whole = {"choices": [{"message": {"content": "Looking.", "tool_calls": calls}, "finish_reason": "tool_calls"}]}
    _, model = await serve(web.json_response(whole))
    reply = await model.reply(QUESTION, Heard())
    assert (reply.content, [call.name for call in reply.calls]) == ("Looking.", ["read", "write"])


@pytest.mark.parametrize(
    "ending",
    [[], [b"data: {broken\n\n"], [event({"error": {"message": "Overloaded"}}), DONE], [forever]],
    ids=["closed", "not JSON", "an error event", "stalled"],
)
async def test_a_broken_stream_voids_its_deltas_and_is_repeated(serve, ending):
    _, model = await serve([text("Half"), *ending], ANSWER, stall_timeout_seconds=1)
    heard = Heard()
    assert (await model.reply(QUESTION, heard)).content == "Fine."
    assert heard == [("content", "Half"), "restart", ("content", "Fine.")]


async def test_retry_after_is_honoured_and_nothing_is_voided_that_was_not_said(serve):
    server, model = await serve(refusal(429, "Slow down", retry_after="1"), ANSWER)
    heard = Heard()
    await model.reply(QUESTION, heard)
    assert server.times[1] - server.times[0] >= 1
    assert heard == [("content", "Fine.")]


def test_retry_after_is_read_in_each_of_its_forms():
    def asked(headers):
        return fault_of_status(429, "", headers).retry_after

    assert asked({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert 3_000 < asked({"retry-after": formatdate(time.time() + 3_600, usegmt=True)}) <= 3_600
    assert [asked({"retry-after": value}) for value in ("soon", "-1", "nan", "")] == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("status", "message", "members", "code", "calls"),
    [
        (429, "Too many tokens per minute", {}, "rate_limited", 2),
        (429, "Come back tomorrow", {"retry_after": "86400"}, "rate_limited", 1),
        (429, "No credit", {"code": "insufficient_quota"}, "rate_limited", 1),
        (503, "Overloaded", {}, "provider_error", 2),
        (404, "No such model", {}, "provider_error", 1),
        (307, "Moved", {}, "provider_error", 1),
        (400, "Too much", {"code": "context_length_exceeded"}, "context_overflow", 1),
        (500, "the request exceeds the available context size", {}, "context_overflow", 1),
        (413, "Entity too large", {}, "context_overflow", 1),
    ],
)
async def test_an_error_has_its_code_and_the_providers_reason(serve, status, message, members, code, calls):
    server, model = await serve(*(refusal(status, message, **members) for _ in range(2)))
    found, reason = await failure_of(model)
    assert (found, len(server.requests)) == (code, calls)
    assert f"Model main: HTTP {status}: {message}" in reason


async def test_an_error_is_short_storable_and_free_of_the_key(serve):
    _, model = await serve(web.Response(status=401, body=f"Bad key {KEY}\0".encode() + b"\xff" * 1_000_000))
    _, reason = await failure_of(model)
    assert reason.startswith("Model main: HTTP 401: Bad key [redacted]\ufffd")
    assert len(reason) < 1_100


async def test_comments_alone_do_not_hold_off_the_stall_timeout(serve):
    heartbeat = [b": alive\n\n", lambda: asyncio.sleep(0.02)] * 10_000
    _, model = await serve(heartbeat, stall_timeout_seconds=0.2, max_retries=0)
    assert await failure_of(model) == ("provider_error", "Model main: the provider sent nothing for 0.2 s")


async def test_a_line_without_end_is_cut_off(serve):
    _, model = await serve([b"data: ", *[b"x" * 1_000_000] * 20, forever])
    assert "an event is longer than" in (await failure_of(model))[1]


async def test_a_gateway_without_the_responses_api_is_asked_by_chat(serve, caplog):
    caplog.set_level("INFO", "app.llm")
    _, model = await serve(ANSWER, ANSWER, model="openai/gpt-5.6")
    assert [(await model.reply(QUESTION, Heard())).content for _ in range(2)] == ["Fine."] * 2
    assert caplog.text.count("HTTP 404") == 1


async def test_a_fallback_answers_without_the_first_models_state(serve):
    server, model = await serve(refusal(503, "Down"), refusal(503, "Down"), ANSWER, fallbacks=["spare"])
    replay = {"origin": "direct:openai/org/main", "message": {"reasoning_content": "hm"}, "calls": [{"id": "theirs"}]}
    reply = await model.reply(request_of(user("Why?"), assistant("ours", replay=replay), result("ours")), Heard())
    assert reply.model == "spare"
    sent = [(body["messages"][3]["tool_call_id"], "reasoning_content" in body["messages"][2]) for body in server.bodies]
    assert sent == [("theirs", True), ("theirs", True), ("ours", False)]


async def test_when_every_model_fails_each_reason_is_given(serve):
    _, model = await serve(refusal(401, "Bad key"), refusal(404, "Gone"), fallbacks=["spare"])
    assert (await failure_of(model))[1] == "Model main: HTTP 401: Bad key; Model spare: HTTP 404: Gone"


async def test_an_overflow_is_left_to_compaction_not_to_a_fallback(serve):
    server, model = await serve(refusal(400, "prompt is too long"), fallbacks=["spare"])
    assert (await failure_of(model))[0] == "context_overflow"
    assert len(server.requests) == 1


async def test_what_a_provider_refuses_is_left_out_one_part_after_another(serve):
    server, model = await serve(
        refusal(400, "response_format cannot be combined with tools"),
        refusal(422, "Unrecognized request argument supplied: stream_options"),
        ANSWER,
    )
    await model.reply(request_of(user("Why?"), response_format={"type": "json_object"}), Heard())
    optional = {"response_format", "stream_options"}
    assert [optional & body.keys() for body in server.bodies] == [optional, {"stream_options"}, set()]
    assert server.bodies[-1]["tools"]


async def test_a_provider_that_refuses_its_own_reasoning_is_asked_without_it(serve):
    server, model = await serve(refusal(400, "messages.2: property 'reasoning' is unsupported"), ANSWER)
    replay = {"origin": "direct:openai/org/main", "message": {"reasoning": "hm"}, "calls": []}
    await model.reply(request_of(user("Why?"), assistant(content="So.", replay=replay), user("And?")), Heard())
    assert ["reasoning" in body["messages"][2] for body in server.bodies] == [True, False]


async def test_a_refusal_is_not_repeated_when_leaving_out_would_change_nothing(serve):
    server, model = await serve(refusal(400, "Invalid JSON schema for function 'read'"))
    assert "Invalid JSON schema" in (await failure_of(model))[1]
    assert len(server.requests) == 1


async def test_cancelling_closes_the_providers_stream(serve):
    began, closed = asyncio.Event(), asyncio.Event()

    async def until_closed():
        began.set()
        try:
            await forever()
        finally:
            closed.set()

    _, model = await serve([text("Half"), until_closed])
    replying = asyncio.create_task(model.reply(QUESTION, Heard()))
    await began.wait()
    replying.cancel()
    await asyncio.wait_for(closed.wait(), 60)
    await asyncio.wait([replying])
    assert replying.cancelled()


async def test_more_than_a_hundred_streams_are_open_at_once(serve):
    everyone = asyncio.Barrier(150)
    _, model = await serve(*[[everyone.wait, *ANSWER]] * everyone.parties)
    async with asyncio.timeout(60):
        replies = await asyncio.gather(*(model.reply(QUESTION, Heard()) for _ in range(everyone.parties)))
    assert {reply.content for reply in replies} == {"Fine."}


async def test_an_event_of_too_many_values_is_refused_but_text_that_looks_like_them_is_not(serve):
    dense = [[]] * 100_000
    _, model = await serve([event({"choices": [], "padding": dense})], [text(json.dumps(dense)), STOP, DONE])
    assert "an event holds more than 100000 values" in (await failure_of(model))[1]
    assert (await model.reply(QUESTION, Heard())).content == json.dumps(dense)


async def test_an_image_that_the_provider_refuses_fails_only_its_own_turn(serve):
    shown = user([{"type": "text", "text": "Why?"}, {"type": "image_url", "image_url": {"url": "data:image/png;,"}}])
    server, model = await serve(*(refusal(400, "Could not process image") for _ in range(2)), ANSWER)
    assert "Could not process image" in (await failure_of(model, request_of(shown)))[1]
    assert (await model.reply(request_of(shown, user("Never mind that.")), Heard())).content == "Fine."
    assert [part["type"] for part in server.bodies[-1]["messages"][1]["content"]] == ["text", "text"]


async def test_very_many_streams_at_once_each_come_whole(serve):
    all_open = asyncio.Barrier(150)
    parts = [text("It "), all_open.wait, text("is "), all_open.wait, *ANSWER]
    _, model = await serve(*[parts] * all_open.parties)
    replies = await asyncio.gather(*(model.reply(QUESTION, Heard()) for _ in range(all_open.parties)))
    assert {reply.content for reply in replies} == {"It is Fine."}
