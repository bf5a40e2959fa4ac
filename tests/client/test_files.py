"""Files through the client and `inquest ask`."""

import gzip
import io
import json

import pytest

from app.client import ApiError

ARCHIVE = gzip.compress(b"the log")


async def test_an_open_file_is_uploaded_attached_and_downloaded(inquest, provider):
    content = b"line\n" * 200_000
    artifact = await inquest.upload("app.log", io.BytesIO(content))
    turn = await inquest.ask(provider.script().ask, attachments=[artifact.id])
    assert turn.attachments == [artifact] and (artifact.size, artifact.media_type) == (len(content), "text/plain")
    assert b"".join([piece async for piece in inquest.download(artifact.id)]) == content
    with pytest.raises(ApiError, match="not_found"):
        await anext(inquest.download(turn.id))


def test_ask_attaches_files_and_saves_a_results_without_overwriting(run, provider, target, tmp_path):
    (tmp_path / "output.gz").write_text("mine")
    script = provider.script(target.probe(ARCHIVE).call("read"))
    flags = "--json", "--attach", str(tmp_path / "output.gz"), "--attach", "-"
    code, out, err = run("ask", *flags, script.ask, stdin=b"piped")
    turn = json.loads(out)
    assert (code, [(file["name"], file["size"]) for file in turn["attachments"]]) == (
        0,
        [("output.gz", 4), ("stdin", 5)],
    )
    assert "File: output.gz" in err and f"inquest ask --turn {turn['id']} --save" in err
    assert run("ask", "--turn", turn["id"], "--save", str(tmp_path))[0] == 0
    assert [(tmp_path / name).read_bytes() for name in ("output.gz", "output-2.gz")] == [b"mine", ARCHIVE]


def test_an_attachment_that_cannot_be_read_starts_no_turn(run, provider, tmp_path):
    script = provider.script()
    for flags, cause in (([str(tmp_path), script.ask], "Is a directory"), (["-", "-"], "Standard input")):
        code, _, err = run("ask", "--attach", *flags)
        assert (code, cause in err, script.requests) == (2, True, [])
