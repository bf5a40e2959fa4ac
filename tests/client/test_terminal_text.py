import io
import json
import re
import unicodedata

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from app.client import PendingApproval
from app.client.terminal.approvals import approval_card
from app.client.terminal.text import as_json, markdown, plain

TRICKY = ["\x1b[2J", "\x9b", "\r", "\u202e", "&#13;", "&#27;", "&#x202e;", "[red]", "[a](http://b)", "`", "```", "\n"]
texts = st.lists(st.sampled_from(TRICKY) | st.text(st.characters(), max_size=5), max_size=12).map("".join)


def on_a_terminal(renderable):
    console = Console(file=io.StringIO(), force_terminal=True, width=200)
    console.print(renderable)
    return console.file.getvalue()


def without_colours(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def is_inert(text):
    return all(character == "\n" or unicodedata.category(character) not in ("Cc", "Cf", "Cs") for character in text)


@given(texts)
def test_no_text_can_drive_the_terminal(text):
    assert is_inert(on_a_terminal(plain(text)))
    assert is_inert(without_colours(on_a_terminal(markdown(text))))


@given(texts)
def test_json_is_inert_and_means_the_same(text):
    assert is_inert(as_json([text]))
    assert json.loads(as_json([text])) == json.loads(json.dumps([text]))


def test_markup_placeholders_and_addresses_are_shown_as_written():
    shown = without_colours(on_a_terminal(markdown("Run logs <pod> [red]now[/red] :x: [here](http://example.com)")))
    assert shown.strip() == "Run logs <pod> [red]now[/red] :x: here (http://example.com)"


def card(text="", **plan):
    moment = "2026-03-02T03:14:15Z"
    plan = {"id": "p1", "target": text, "summary": text, "detail": "", "undoable": False, "made_at": moment} | plan
    call = dict.fromkeys(("tool_call_id", "tool_name", "description", "reason", "rationale", "edited_by"), text)
    return on_a_terminal(approval_card(PendingApproval(**call, params={}, expires_at=moment, plan=plan)))


@given(texts)
def test_no_part_of_a_card_can_drive_the_terminal(text):
    assert is_inert(without_colours(card(text, detail=f"--- a\n+++ a\n{text}")))


def test_only_a_diff_is_coloured_and_it_keeps_its_signs():
    diff = card(detail="--- a\n+++ a\n-old\n+new", summary="Scales.\nWarning: It will be reverted.")
    assert "\x1b[31mold" in diff and "\x1b[32mnew" in diff and "\x1b[1;31mWarning: It will" in diff
    assert "-old" in without_colours(diff) and "+new" in without_colours(diff)
    assert "\x1b[31m" not in card(detail="ports:\n- 80")
    assert "too long to show whole" in card(detail="a\n[... 1,000 characters omitted ...]\nz")
