import json

import pytest

from app.domain.response_formats import check_format
from app.llm.structured import parse_answer

SCHEMA = {"type": "object", "properties": {"cause": {"type": "string"}}, "required": ["cause"]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": SCHEMA}}
ANSWER = '{"cause": "a ``` in {the} config"}'


@pytest.mark.parametrize(
    "text",
    [ANSWER, f" {ANSWER}\n", f"```json\r\n{ANSWER}\r\n```", f"It is: {ANSWER} Thanks.", f"{{x}}\n```\n{ANSWER}\n```\n"],
)
def test_the_json_is_found_among_fences_and_words(text):
    assert parse_answer(text, FORMAT) == ANSWER


@pytest.mark.parametrize(
    ("text", "response_format", "cause"),
    [
        ('{"cause": 7}', FORMAT, "cause: .* is not of type"),
        ('{"cause": "cut', FORMAT, "not valid JSON"),
        ("[1]", {"type": "json_object"}, "object"),
        ('[{"cause": "one of a list"}]', FORMAT, "object"),
        ("[" * 100_000, FORMAT, "not valid JSON"),
        ("```a\n" * 50_000, FORMAT, "not valid JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unfit_answer_says_what_to_mend(text, response_format, cause):
    with pytest.raises(ValueError, match=cause):
        parse_answer(text, response_format)


def test_plain_text_is_left_alone():
    assert parse_answer("No JSON here.", {"type": "text"}) == "No JSON here."


@pytest.mark.parametrize(
    ("described", "cause"),
    [
        (None, "json_schema.schema"),
        ({"schema": SCHEMA, "name": "two words"}, "json_schema.name"),
        ({"schema": {"description": json.dumps(["x"] * 100_000)}}, "the limit is"),
    ],
)
def test_an_unusable_format_names_its_cause(described, cause):
    with pytest.raises(ValueError, match=cause):
        check_format({"type": "json_schema", "json_schema": described})
