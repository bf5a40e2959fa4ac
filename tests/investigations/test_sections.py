import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.config.investigations import DEFAULT_SECTIONS
from app.investigations.sections import read_sections

TITLES = ["Root cause", "Fix"]
BOTH = {"Root cause": "The disk is full.", "Fix": "Rotate the logs."}


@pytest.mark.parametrize(
    "answer",
    [
        "## Root cause\nThe disk is full.\n## Fix\nRotate the logs.",
        "Here is what I found.\n\n# ROOT CAUSE\n\nThe disk is full.\n\n### fix ###\n\nRotate the logs.\n",
        "\ufeff## Root cause\r\nThe disk is full.\r\n\r\n## Fix\r\nRotate the logs.\r\n",
        "## Fix\nRotate the logs.\n## Root cause\nThe disk is full.",
        "## 1. **Root Cause:**\nThe disk is full.\n## \U0001f527 Fix\nRotate the logs.",
        "## Root cause: The disk is full.\n## Fix: Rotate the logs.",
        "Root cause\n==========\nThe disk is full.\n\nFix\n---\nRotate the logs.",
        "**Root cause**\nThe disk is full.\n**Fix**\nRotate the logs.",
        "**Root cause:** The disk is full.\n\n__Fix__: Rotate the logs.",
        "## Root cause\nThe disk is full.\n\n**Fix**\nRotate the logs.",
        "Root cause: The disk is full.\nFix:\nRotate the logs.",
        "1. **Root cause**: The disk is full.\n2. **Fix**: Rotate the logs.",
        "```markdown\n## Root cause\nThe disk is full.\n## Fix\nRotate the logs.\n```",
        json.dumps(BOTH),
        json.dumps({"root_cause": BOTH["Root cause"], "FIX": BOTH["Fix"], "confidence": 1}),
        json.dumps({"sections": BOTH}),
        f"Here it is:\n```json\n{json.dumps(BOTH, indent=2)}\n```",
    ],
)
def test_every_usual_way_to_write_sections_reads_alike(answer):
    sections = read_sections(answer, TITLES)
    assert sections == BOTH and list(sections) == TITLES


@pytest.mark.parametrize(
    "text",
    [
        "```sh\n# Fix\nrm big.log\n```",
        "~~~\n**Fix**\n~~~",
        "Run:\n\n    # Fix\n    rm big.log",
        "> ## Fix\n> **Fix**: quoted from a ticket",
        "- a list\n\n  ## Fix",
        "- **Fix**: a bullet",
        "Fix: a plain line",
        "### Details\nMore.\n\n## Something else\nKept too.",
        '```json\n{"Fix": "from a log"}\n```',
        "**Fixed** it already.",
        "a\u2028b\x0cc\x85d",
    ],
)
def test_what_only_looks_like_a_section_stays_in_the_one_around_it(text):
    assert read_sections(f"## Root cause\n{text}", TITLES) == {"Root cause": text, "Fix": None}


def test_a_heading_outranks_other_mentions_of_its_title():
    cause = "Full.\n**Fix** tried before: none.\n#### Fix\nOld notes."
    assert read_sections(f"## Root cause\n{cause}\n## Fix\nRotate.", TITLES) == {"Root cause": cause, "Fix": "Rotate."}


def test_a_bold_title_right_after_a_list_opens_its_section():
    answer = "**Root cause**\n- one\n- two\n**Fix**\n- three"
    assert read_sections(answer, TITLES) == {"Root cause": "- one\n- two", "Fix": "- three"}


def test_a_repeated_section_is_joined_and_an_empty_one_is_null():
    assert read_sections("## Fix\na\n## Root cause\n \n## Fix\nb", TITLES) == {"Root cause": None, "Fix": "a\n\nb"}


@pytest.mark.parametrize("answer", ["", "I do not know.", "[1, 2]", '{"other": 1}', '{"Fix": null}', "[" * 5000])
def test_an_answer_without_sections_gives_nulls(answer):
    assert read_sections(answer, TITLES) == {"Root cause": None, "Fix": None}


def test_json_values_that_are_not_text_are_kept():
    answer = json.dumps({"Root cause": {"disk": "fülle", "free": 0}, "Fix": ["rotate", "alert"]})
    assert read_sections(answer, TITLES) == {"Root cause": '{"disk": "fülle", "free": 0}', "Fix": "- rotate\n- alert"}


@pytest.mark.parametrize(
    "titles", [list(DEFAULT_SECTIONS), ["C++", "C#", "???", "原因", "a: b", "(.*)", "Step 1", "Step 2"]]
)
def test_titles_are_text(titles):
    answer = "\n".join(f"## {title}\ntext {n}" for n, title in enumerate(titles))
    assert read_sections(answer, titles) == {title: f"text {n}" for n, title in enumerate(titles)}


_LINES = ["## Fix", "**Root cause**", "Fix:", "```", "```md", "---", "> @", "- @", "    @", "@", "# @", "", "**Fix** @"]


@given(st.lists(st.sampled_from(_LINES), max_size=25))
def test_every_word_after_the_first_title_is_in_exactly_one_section(lines):
    lines = [line.replace("@", f"<{n}>") for n, line in enumerate(lines)]
    text = "\n".join(filter(None, read_sections("\n".join(["# Root cause", *lines]), TITLES).values()))
    assert all(text.count(f"<{n}>") == 1 for n, line in enumerate(lines) if "<" in line)
