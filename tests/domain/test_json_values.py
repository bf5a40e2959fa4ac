import json

from hypothesis import given
from hypothesis import strategies as st

from app.domain import json_values
from app.domain.json_values import has_too_many_values, levels, texts_in

TEXTS = st.text('a,:[{"\\', max_size=6)
DOCUMENTS = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1),
    max_leaves=12,
)


@given(DOCUMENTS, st.integers(1, 20))
def test_values_are_counted_without_parsing(document, most):
    count, usual = sum(map(len, levels(document))), json_values.MOST_VALUES
    json_values.MOST_VALUES = most
    try:
        found = has_too_many_values(json.dumps(document).encode())
    finally:
        json_values.MOST_VALUES = usual
    assert found == (count > most)


def test_texts_are_found_in_keys_and_at_any_depth():
    assert sorted(texts_in({"a": [1, {"b": ("c",)}], "d": None})) == ["a", "b", "c", "d"]
