import base64
import html
import json
import string
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.redaction.capping import JOURNAL_CHARS, CappedOutput
from app.redaction.redactor import Redactor

SECRET = 'Zq7x/Kp+9 wM&3"é-Vt5Rb'
PLAIN = "tok-7f1d9c0b2a6e4d58"
# The fixed parts keep a generated secret from being a piece of the text around it.
secrets = st.text(string.ascii_letters + string.digits + string.punctuation + " é😀", min_size=4, max_size=30).map(
    lambda middle: f"Q7{middle}x9"
)
ENCODINGS = {
    "as it is": str,
    "json": lambda text: json.dumps(text)[1:-1],
    "json, not ascii": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "json in json": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "json from php": lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
    "json from go": lambda text: json.dumps(text)[1:-1].replace("&", r"\u0026"),
    "python": lambda text: repr(text)[1:-1],
    "url path": quote,
    "url form": quote_plus,
    "url in url": lambda text: quote(quote(text, safe="")),
    "html": html.escape,
    "hex": lambda text: text.encode().hex(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_encoded_secret_is_hidden(encoding):
    text = f"saw <{ENCODINGS[encoding](SECRET)}> twice"
    assert Redactor([SECRET]).result(text) == Redactor([SECRET]).hide(text) == "saw <[REDACTED]> twice"


@given(secrets, st.sampled_from(list(ENCODINGS)))
def test_any_secret_is_hidden_in_any_encoding(secret, encoding):
    assert Redactor([secret]).hide(f"saw {ENCODINGS[encoding](secret)} here") == "saw [REDACTED] here"


@given(st.binary(max_size=90), st.binary(max_size=9), st.sampled_from([base64.b64encode, base64.urlsafe_b64encode]))
def test_a_secret_inside_base64_is_hidden_at_any_offset(before, after, encode):
    encoded = encode(before + SECRET.encode() + after).decode()
    head, tail = Redactor([SECRET]).result(encoded).split("[REDACTED]")
    assert len(head) <= len(before) * 4 // 3 + 1 and len(tail.rstrip("=")) <= len(after) * 4 // 3 + 2


@pytest.mark.parametrize("lead", range(40, 57, 4))
def test_a_secret_is_hidden_where_base64_wraps_its_lines(lead):
    wrapped = base64.encodebytes(b"." * lead + SECRET.encode()).decode()
    assert Redactor([SECRET]).result(f"$ base64 file\n{wrapped}$ ") == "$ base64 file\n[REDACTED]\n$ "


@given(
    st.integers(0, len(PLAIN)),
    st.sampled_from(["\x00", "\r", "\x1b[31m", "\x08", "\x1b", "\x1b]0;t\x07", "\U000e0020"]),
)
def test_a_control_code_cannot_smuggle_a_secret_out(at, code):
    assert Redactor([PLAIN]).result(f"a {PLAIN[:at]}{code}{PLAIN[at:]} b").split() == ["a", "[REDACTED]", "b"]


@pytest.mark.parametrize("kept", [4, 11, len(SECRET.encode()) - 7, len(SECRET.encode()) - 1])
def test_a_secret_that_the_output_cap_cut_in_two_is_hidden(kept):
    output = CappedOutput(half_bytes=100)
    filler = b"." * (100 - kept)
    output.feed(filler + SECRET.encode() + b"." * 500 + SECRET.encode() + filler)
    head, _, tail = Redactor([SECRET]).result(output.text()).split("\n")
    assert head.strip(".\ufffd") == tail.strip(".\ufffd") == "[REDACTED]"


def test_a_result_is_capped_and_its_own_cut_leaves_no_part_of_a_secret():
    for shift in range(0, len(PLAIN), 5):
        result = Redactor([PLAIN]).result("." * shift + f"{PLAIN} " * 30_000)
        assert len(result) <= JOURNAL_CHARS and "characters omitted" in result
        assert PLAIN[:4] not in result and PLAIN[-4:] not in result


def test_secrets_that_overlap_leave_nothing_of_each_other():
    redactor = Redactor(["alpha-1234-beta", "beta-5678-gamma", "1234-beta"])
    assert redactor.hide("(alpha-1234-beta-5678-gamma)") == "([REDACTED])"


def test_a_secret_of_several_lines_is_hidden_whatever_its_line_endings():
    secret = "first-line-01\r\nsecond-line-02"
    assert Redactor([secret]).result(f"{secret} {secret.replace(chr(13), '')}") == "[REDACTED] [REDACTED]"


@pytest.mark.parametrize("value", ["1", "e", "test", "none", "5432", "postgres", "default"])
def test_an_everyday_value_is_hidden_only_where_it_stands_as_a_credential(value):
    redactor = Redactor([value, "", " "])
    text = "1 test of postgres on 5432 in default: none failed"
    assert redactor.result(text) == text
    hidden = redactor.hide(f'Bearer {value}, db://app:{value}@db, "api_key": "{value}"')
    assert hidden == 'Bearer [REDACTED], db://app:[REDACTED]@db, "api_key": "[REDACTED]"'


def test_hide_changes_nothing_but_configured_secrets():
    text = "password=hunter2 \x1b[0m\r\n"
    assert Redactor([PLAIN]).hide(text) == text


def test_hide_in_reaches_keys_and_nested_values():
    value = {PLAIN: [1, None, {"note": f"is {PLAIN}"}]}
    assert Redactor([PLAIN]).hide_in(value) == {"[REDACTED]": [1, None, {"note": "is [REDACTED]"}]}
