import json

from hypothesis import given
from hypothesis import strategies as st

from app.llm.json_size import is_within, values_in

texts = st.text('a,[{"\\', max_size=5)
documents = st.recursive(
    st.integers() | texts, lambda inner: st.lists(inner, min_size=1) | st.dictionaries(texts, inner, min_size=1)
)


def measured(value):
    """Its depth, and the values within it."""
    if not isinstance(value, dict | list):
        return 0, 0
    inner = [measured(item) for item in (value.values() if isinstance(value, dict) else value)]
    return 1 + max(depth for depth, _ in inner), len(inner) + sum(values for _, values in inner)


@given(st.lists(documents, min_size=1, max_size=3))
def test_text_and_parsed_json_measure_alike_whatever_their_strings_hold(document):
    depth, values = measured(document)
    text = json.dumps(document).encode()
    assert values_in(text, values) == values
    assert values_in(text, values - 1) > values - 1
    assert is_within(document, depth=depth, values=values)
    assert not is_within(document, depth=depth - 1, values=values)
    assert not is_within(document, depth=depth, values=values - 1)
