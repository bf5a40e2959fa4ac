"""What a file is taken for, and what is left of its secrets."""

import gzip
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.artifacts import output
from app.artifacts.examining import CHUNK_BYTES, Unfit, examine, harmless_name
from app.artifacts.kinds import kind_of
from app.artifacts.outcomes import redacted
from app.artifacts.output import WholeOutput
from app.domain.files import File
from app.redaction.hygiene import make_visible
from app.redaction.redactor import REDACTED, Redactor
from app.tools.tool import Outcome

SECRET = "made-up-é-4f7a91c2d8"
REDACTOR = Redactor([SECRET])
KEY = "-----BEGIN PRIVATE KEY-----\r\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\r\n" * 20 + "-----END PRIVATE KEY-----"
NAMES = st.text([*"a./\\\"';=*% \r\n\x00\x1bé\u202e\ud800"], max_size=20)
NOISE = random.Random(1).randbytes(4_000)


def text_of(examined):
    return b"".join(chunk.data if chunk.text is None else chunk.text for chunk in examined.chunks()).decode()


def bytes_of(examined):
    return b"".join(chunk.data for chunk in examined.chunks())


@pytest.mark.parametrize(
    ("head", "name", "declared", "media_type", "is_text"),
    [
        (b"\x89PNG\r\n\x1a\n", "notes.txt", "text/plain", "image/png", False),
        (b"<script>", "shot.png", "image/png", "text/plain", True),
        (gzip.compress(b"log", mtime=0), "app.log", None, "application/gzip", False),
        (NOISE, "core", None, "application/octet-stream", False),
        (bytes(100), "disk", None, "application/octet-stream", False),
        (bytes(100) + b"rotated", "app.log", "application/octet-stream", "text/plain", True),
        (b"caf\xe9", "", None, "text/plain", True),
        ("журнал".encode("koi8-r"), "", "text/csv; charset=koi8-r", "text/csv", True),
        ("a,b".encode("utf-16"), "t.csv", None, "text/csv", True),
        (b"{}", "a.json", "no type\r\nX: y; charset=punycode", "application/json", True),
        (b"", "", "text/plain; charset=base64", "text/plain", True),
    ],
)
def test_content_decides_what_a_file_is(head, name, declared, media_type, is_text):
    kind = kind_of(head, name, declared)
    assert (kind.media_type, kind.encoding is not None) == (media_type, is_text)


@given(st.binary(max_size=40), NAMES, NAMES)
def test_any_name_and_type_are_taken(head, name, charset):
    safe = harmless_name(name, REDACTOR)
    assert make_visible(safe) == safe and "/" not in safe and not safe.startswith(".")
    assert kind_of(head, safe, f"text/plain; charset={charset}").media_type.isascii()


@pytest.mark.parametrize("hidden", [SECRET, f"\x1b[31m{SECRET}\x1b[0m", f"\x1b[{SECRET}", KEY, "password=hunter2-x9"])
def test_pieces_are_redacted_as_the_whole_would_be_wherever_they_are_cut(hidden):
    text = f"one\r\ntwo {hidden} three\r\n"
    for cut in range(len(text)):
        pieces = list(REDACTOR.in_pieces([text[:cut], text[cut:]]))
        joined = "".join(piece for piece, _ in pieces)
        while REDACTED * 2 in joined:
            joined = joined.replace(REDACTED * 2, REDACTED)
        assert (joined, len(pieces), any(lost for _, lost in pieces)) == (REDACTOR.result(text), 2, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_an_upload_keeps_its_bytes_and_a_result_loses_its_secret_across_a_chunks_edge(encoding):
    padding = "x" * (CHUNK_BYTES // (2 if encoding == "utf-16" else 1) - 13)
    content = f"{padding} {SECRET}\r\nend".encode(encoding)
    upload = await examine(File("a.log", content), REDACTOR, "t", is_result=False)
    result = await examine(File("a.log", content), REDACTOR, "t", is_result=True)
    assert bytes_of(upload) == content and text_of(upload) == f"{padding} {REDACTED}\nend"
    assert bytes_of(result).decode() == text_of(result) == text_of(upload) and result.chars == len(text_of(result))


async def test_a_result_with_nothing_to_redact_keeps_its_bytes():
    examined = await examine(File("t.csv", "a,b\r\n1,2\r\n"), REDACTOR, "t", is_result=True)
    assert (bytes_of(examined), text_of(examined)) == (b"a,b\r\n1,2\r\n", "a,b\n1,2\n")


async def test_a_binary_result_that_holds_a_secret_is_not_kept():
    with pytest.raises(Unfit, match="configured secret"):
        await examine(File("core", NOISE + SECRET.encode()), REDACTOR, "t", is_result=True)


async def test_a_toolset_takes_its_own_secrets_out_of_every_part_of_an_outcome():
    files = File(f"{SECRET}.txt", f"a {SECRET}"), File("core", NOISE + SECRET.encode())
    outcome = await redacted(
        Outcome("success", f"{'x' * 300_000} {SECRET} {'y' * 300_000}", files=files), REDACTOR, "t"
    )
    assert [(file.name, file.data()[:]) for file in outcome.files] == [(f"{REDACTED}.txt", b"a [REDACTED]")]
    assert outcome.whole.data()[299_999:300_013] == b"x [REDACTED] y" and "core was not kept" in outcome.text


@pytest.mark.parametrize(("size", "is_whole"), [(500_000, True), (700_000, True), (900_000, False)])
def test_an_output_past_the_size_of_a_file_keeps_its_end_and_says_what_is_missing(monkeypatch, size, is_whole):
    monkeypatch.setattr(output, "_SPOOLED_BYTES", 600_000)
    content, kept = b"".join(b"%09d\n" % n for n in range(size // 10)), WholeOutput()
    for start in range(0, size, 70_000):
        kept.feed(content[start : start + 70_000])
    whole = kept.completing(Outcome("success", kept.text())).whole.data()[:]
    assert whole == (
        content if is_whole else content[:600_000] + b"\n[... 100,100 bytes omitted ...]\n" + content[-199_900:]
    )
