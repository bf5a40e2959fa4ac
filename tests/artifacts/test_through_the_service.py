"""Attachments, tools' files and `run_code` behind a real `inquest serve`."""

import base64
import io
import json
import random
import re
import socket
from contextlib import closing

import pytest
from PIL import Image

from app.artifacts.examining import CHUNK_BYTES
from app.domain.files import MAX_FILE_BYTES
from tests.support.histories import text_of
from tests.support.postgres import sql
from tests.support.provider import Call, Reply
from tests.support.target import TARGET_TOKEN
from tests.support.waiting import eventually

PEOPLE = {
    "ana": {"roles": ["ask"]},
    "bo": {"roles": ["ask"]},
    "lead": {"roles": ["ask", "approve"]},
    "judge": {"roles": ["approve"]},
    "far": {"roles": ["admin"], "tenant": "other"},
    "poor": {"roles": ["admin"], "tenant": "small"},
}
CODE = """
from pathlib import Path
from app.toolsets.extensions import File

def chart():
    return Path("chart.png").read_bytes()

def export(text: str):
    return ["two rows", File("../rows.csv", text)]

def after(call, outcome):
    return "scrubbed"
"""


def png(side=8):
    image = Image.frombytes("RGB", (side, side), random.Random(side).randbytes(side * side * 3))
    image.save(encoded := io.BytesIO(), "PNG", compress_level=0)
    return encoded.getvalue()


def images_in(request):
    lists = (message["content"] for message in request["messages"] if isinstance(message["content"], list))
    urls = (part["image_url"]["url"] for parts in lists for part in parts if "image_url" in part)
    return [base64.b64decode(url.partition(",")[2]) for url in urls]


def files_of(events):
    return [file for result in events.all("tool_calling_result") for file in result["artifacts"]]


def read(id, **how):
    return Call("read_result", {"tool_call_id": id, **how})


@pytest.fixture(scope="module")
def service(launch_for_module, target):
    tools = [
        {"name": "chart", "python": "code.py:chart"},
        {"name": "export", "python": "code.py:export"},
        {"name": "hooked_export", "python": "code.py:export"},
        {"name": "count", "command": "seq 200000"},
        {"name": "hooked_count", "command": "seq 200000"},
    ]
    started = launch_for_module(
        auth={"keys": [{"name": name, "key": name * 16, **keys} for name, keys in PEOPLE.items()]},
        toolsets={"target": target.toolset(), "own": {"effect": "read", "tools": tools}, "code": {}},
        hooks=[{"after": "code.py:after", "tools": ["hooked_*"]}],
        limits={"tenants": {"small": {"max_artifact_bytes": 10_000}}},
        # Only so that the sweep runs each second.
        retention={"events_seconds": 1},
        files={"code.py": CODE},
    )
    (started.home / "chart.png").write_bytes(png())
    return started


@pytest.fixture
def people(service):
    clients = {name: service.as_key(name * 16) for name in PEOPLE}
    yield clients
    for client in clients.values():
        client.close()


@pytest.fixture
def ana(people):
    return people["ana"]


def is_stored(service, artifact):
    return bool(sql(service.database, "SELECT FROM artifact_chunks WHERE artifact_id = $1", artifact["id"]))


def test_a_download_is_the_upload_and_cannot_run_in_a_browser(ana):
    content = b"<script>alert(1)</script>\r\n" * 20_000
    page = ana.upload("../é page.html", content, "text/html")
    assert page == {"id": page["id"], "name": "é page.html", "size": len(content), "media_type": "text/html"}
    reply = ana.download(page)
    assert (reply.content, reply.headers["content-type"]) == (content, "application/octet-stream")
    assert reply.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A9%20page.html"
    assert (
        reply.headers["x-content-type-options"] == "nosniff" and "sandbox" in reply.headers["content-security-policy"]
    )
    assert ana.download(ana.upload("empty", b"")).content == b""


def test_bad_uploads_are_refused_with_their_cause(people, ana):
    def refusal(client=ana, **request):
        problem = client.post("/v1/artifacts", **request).json()
        return problem["status"], problem["detail"]

    form = {"Content-Type": "multipart/form-data; boundary=b"}
    half = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nhalf a fi'
    assert "ends before its last boundary" in refusal(content=half, headers=form)[1]
    for request in (
        {"json": {}},
        {"files": {"other": b""}},
        {"files": [("file", b"")] * 2},
        {"content": b"?", "headers": form},
    ):
        status, detail = refusal(**request)
        assert status == 422 and "a file named `file`" in detail
    assert refusal(people["judge"], files={"file": b""})[0] == 403
    assert refusal(files={"file": bytes(MAX_FILE_BYTES + 1)}) == (
        413,
        "The file was not kept: it is larger than 64 MiB",
    )
    unknown = ana.post("/v1/turns", json={"ask": "Why?", "attachments": [people["bo"].upload("a", b"")["id"]]})
    assert unknown.status_code == 422 and "no such artifact" in unknown.json()["detail"]


def test_stalled_senders_hold_no_connection_and_one_that_declares_too_much_is_refused_unread(service, people, ana):
    def begun(length):
        connection = socket.create_connection(("127.0.0.1", service.port), timeout=60)
        head = f"POST /v1/artifacts HTTP/1.1\r\nHost: x\r\nX-API-Key: {'far' * 16}\r\nContent-Length: {length}\r\n"
        part = '--b\r\nContent-Disposition: form-data; name="file"; filename="stalled"\r\n\r\nso far'
        connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n{part}".encode())
        return connection

    def status_of_another():
        return people["far"].post("/v1/artifacts", files={"file": b"a"}).status_code

    with closing(begun(10**9)) as huge:
        assert huge.recv(100).startswith(b"HTTP/1.1 413")
    stalled = [begun(10**6) for _ in range(16)]
    eventually(lambda: status_of_another() == 429)
    assert ana.download(ana.upload("a", b"another tenant's")).text == "another tenant's"
    for connection in stalled:
        connection.close()
    eventually(lambda: status_of_another() == 201)
    assert not sql(service.database, "SELECT FROM artifacts WHERE name = 'stalled'") and "Traceback" not in service.log


def test_the_model_pages_searches_and_folds_redacted_text(ana, provider):
    lines = "".join(f"2026-01-01T00:00:00Z INFO café request {n}\r\n" for n in range(20_000)).encode()
    log = lines[: CHUNK_BYTES - 20] + f" FATAL {TARGET_TOKEN} Ünknown\r\n".encode() + lines + b"the end"
    file = ana.upload("app.log", log)
    text = log.decode().replace("\r\n", "\n").replace(TARGET_TOKEN, "[REDACTED]")
    at = text.index("FATAL")
    calls = [read(file["id"], offset=at), read(file["id"], search="] üNKNOWN"), read(file["id"], patterns=True)]
    script = provider.script([*calls, read(file["id"], search="the end", offset=at)])
    turn = ana.ask(script.ask, attachments=[file["id"]], allowed_tools=["read"]).last("ai_answer_end")
    page, found, folded, end = script.results()
    assert page.startswith(text[at : at + 500]) and f"of {len(text)}." in page
    assert found.endswith("FATAL [REDACTED] Ünknown") and "FATAL" in folded and len(folded) < 2_000
    assert end == f"{len(text) - 7}: the end" and TARGET_TOKEN[:10] not in json.dumps(script.requests)
    assert ana.download(file).content == log and ana.turn(turn["turn_id"])["attachments"] == [file]
    script.steps += ["Seen.", read(file["id"], search="the end")]
    ana.ask("And now?", conversation_id=turn["conversation_id"], allowed_tools=["read"])
    assert script.results()[-1] == end


def test_images_reach_the_model_but_not_the_stored_history(service, ana, provider):
    small, large = ana.upload("small", png(9)), ana.upload("large.png", png(2_100))
    script = provider.script([Call("chart"), Call("export", {"text": "a"})], "Seen.", "Again.")
    events = ana.ask(script.ask, attachments=[small["id"], large["id"]])
    conversation_id = events.last("ai_answer_end")["conversation_id"]
    ana.ask("And now?", conversation_id=conversation_id).last("ai_answer_end")
    first, scaled, chart = images_in(script.requests[-1])
    assert (
        (first, chart) == (png(9), png()) and len(scaled) <= 2**20 and max(Image.open(io.BytesIO(scaled)).size) <= 2_000
    )
    assert (files_of(events)[0]["media_type"] + files_of(events)[1]["media_type"]).count("image/png") == 1
    assert {result["status"] for result in events.results} == {"success"}
    ((stored,),) = sql(
        service.database, "SELECT sum(length(body::text)) FROM messages WHERE conversation_id = $1", conversation_id
    )
    messages = ana.fetch(f"/v1/conversations/{conversation_id}")["messages"]
    assert stored < 3_000 and set(messages[0]) == {"role", "content"}


def test_a_provider_that_refuses_a_tools_image_still_answers(ana, provider):
    def respond(request):
        if images_in(request):
            return Reply(failures=[400], failure_text="This model does not support image input")
        return "Blind." if request["messages"][-1]["role"] == "user" and len(request["messages"]) > 2 else Call("chart")

    script = provider.script(respond=respond)
    assert ana.ask(script.ask).last("ai_answer_end")["analysis"] == "Blind."
    assert "left out" in text_of(script.requests[-1]["messages"][-1])


def test_a_tools_files_are_redacted_and_listed_in_its_event_and_its_attempt(ana, provider, target):
    script = provider.script(Call("export", {"text": "user,password=hunter2-x9\r\n"}), target.probe(png()).call("read"))
    events = ana.ask(script.ask)
    rows, picture = files_of(events)
    assert (rows["name"], rows["media_type"], ana.download(rows).text) == (
        "rows.csv",
        "text/csv",
        "user,password=[REDACTED]\n",
    )
    assert (picture["name"], ana.download(picture).content) == ("output.png", png())
    attempts = ana.attempts(events.last("ai_answer_end")["turn_id"])
    assert {a["tool_name"]: a["artifacts"] for a in attempts} == {"export": [rows], "read": [picture]}
    assert rows["id"] in script.results()[0] and script.results()[0].startswith("two rows")


@pytest.mark.parametrize("tool", ["count", "read", "run_code"])
def test_the_middle_of_a_result_past_the_journals_cap_is_kept(ana, provider, target, tool):
    numbers = "".join(f"{n}\n" for n in range(1, 200_001))
    first = {"count": Call("count"), "read": target.probe(numbers).call("read")}.get(tool)
    first = first or Call("run_code", {"code": "for n in range(1, 200_001): print(n)"})

    def respond(request):
        results = [text_of(message) for message in request["messages"] if message["role"] == "tool"]
        if len(results) != 1:
            return "Done." if results else first
        id = re.search(r'tool_call_id="(call_.+?)"', results[0])[1]
        return [read(id, search="100000"), Call("run_code", {"code": f"print(sum(map(int, read('{id}').split())))"})]

    script = provider.script(respond=respond)
    (whole,) = files_of(ana.ask(script.ask))
    assert script.results()[1:] == [f"{numbers.index('100000')}: 100000", "20000100000\n"]
    assert ana.download(whole).text == numbers


def test_what_a_hook_replaces_does_not_come_back_as_a_file(ana, provider):
    script = provider.script([Call("hooked_export", {"text": "private"}), Call("hooked_count")])
    assert files_of(ana.ask(script.ask)) == [] and script.results() == ["scrubbed"] * 2


def test_files_are_seen_as_their_turns_are_and_go_with_their_last_conversation(service, people, ana, provider):
    def seers(file):
        return {name for name, client in people.items() if client.download(file).status_code == 200}

    upload, leads = ana.upload("a.txt", b"ana's"), people["lead"].upload("b.txt", b"the lead's")
    assert (seers(upload), seers(leads)) == ({"ana", "lead", "judge"}, {"lead", "judge"})
    script = provider.script(Call("chart"), "One.", "Two.", [read(leads["id"]), read(upload["id"])])
    events = ana.ask(script.ask, attachments=[upload["id"]])
    (chart,), first = files_of(events), events.last("ai_answer_end")["conversation_id"]
    people["lead"].ask("Mine", conversation_id=first, attachments=[leads["id"]])
    script.steps.remove("Two.")
    later = ana.ask("Read them", conversation_id=first)
    assert sorted(result["status"] for result in later.results) == ["error", "success"]
    assert "no such result or file" in script.results()[-2]
    assert ana.ask(provider.script(read(upload["id"])).ask).results[0]["status"] == "error"
    assert (seers(chart), seers(leads)) == ({"ana", "lead", "judge"}, {"lead", "judge"})

    second = ana.ask(provider.script().ask, attachments=[upload["id"]]).last("ai_answer_end")["conversation_id"]
    assert ana.delete(f"/v1/artifacts/{upload['id']}").json()["code"] == "artifact_in_use"
    ana.delete(f"/v1/conversations/{first}").raise_for_status()
    assert (seers(chart), seers(leads), ana.download(upload).text) == (set(), set(), "ana's")
    ana.delete(f"/v1/conversations/{second}").raise_for_status()
    assert seers(upload) == set()
    eventually(lambda: not any(is_stored(service, file) for file in (upload, leads, chart)))


def test_the_sweep_takes_only_what_no_turn_has(service, ana, provider):
    attached, forgotten, broken = (ana.upload(name, b"text") for name in "abc")
    ana.ask(provider.script().ask, attachments=[attached["id"]])
    sql(service.database, "UPDATE artifacts SET is_upload = false WHERE id = $1", broken["id"])
    assert ana.download(broken).status_code == 404
    ids = [file["id"] for file in (attached, forgotten, broken)]
    sql(service.database, "UPDATE artifacts SET expires_at = now() WHERE id = ANY($1::uuid[])", ids)
    eventually(lambda: not is_stored(service, forgotten) and not is_stored(service, broken))
    assert ana.download(attached).text == "text"


def test_a_full_tenant_loses_a_writes_file_but_not_its_success(people, provider, target):
    poor, write = people["poor"], target.probe(png(40))
    filler = poor.upload("filler", b"x" * 8_000)
    assert poor.post("/v1/artifacts", files={"file": b"x" * 2_000}).json()["code"] == "storage_full"
    script = provider.script(write.call("idempotent_write"))
    events = poor.ask(script.ask, preapproved_tools=["*"])
    assert (poor.statuses(events[0].data["turn_id"]), write.count, files_of(events)) == (["succeeded"], 1, [])
    assert "output.png was not kept" in script.results()[0] and "max_artifact_bytes" in script.results()[0]
    poor.delete(f"/v1/artifacts/{filler['id']}").raise_for_status()
    poor.upload("now", b"x" * 2_000)


def test_code_reads_redacted_text_and_saves_files(ana, provider):
    file = ana.upload("t.csv", f"\ufeffhost,note\r\nweb,{TARGET_TOKEN}\r\n".encode())
    code = f"import csv\nrow = next(csv.DictReader(read('{file['id']}').splitlines()))\n"
    script = provider.script(Call("run_code", {"code": code + "print(row['host'])\nsave('r.txt', row['note'][::-1])"}))
    (saved,) = files_of(ana.ask(script.ask, attachments=[file["id"]]))
    assert ana.download(saved).text == "[REDACTED]"[::-1] and script.results()[0].startswith("web\n")
