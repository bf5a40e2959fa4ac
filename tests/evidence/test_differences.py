import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.evidence.differences import differences

A, B = {"name": "a", "value": "1"}, {"name": "b", "value": "2"}
DOCUMENTS = st.recursive(
    st.sampled_from(["a", "b", "", 2]),
    lambda inner: st.lists(inner, min_size=1, max_size=3) | st.dictionaries(st.sampled_from(["name", "x"]), inner),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ([A], [B, A | {"value": "x y"}], ['env[a].value: 1 -> "x y"', 'env[b] added: {"value": "2"}']),
        ([A], None, ['env[a] removed, was {"value": "1"}']),
        ([A, B], [B, A], ['order of env: ["a", "b"] -> ["b", "a"]']),
        ([A, A], [A, A | {"value": ""}], ['env[1].value: 1 -> ""']),
        (["-v"], ["-v", "-q"], ['env: ["-v"] -> ["-v", "-q"]']),
        (None, {"limits": {"cpu": 0}}, ["env.limits.cpu added: 0"]),
        ("x" * 500, "y", ["env: (500 characters) -> y"]),
    ],
)
def test_each_changed_field_is_a_phrase(old, new, told):
    assert [str(each) for each in differences(old, new, "env")] == told


@given(DOCUMENTS, DOCUMENTS)
def test_no_difference_goes_untold(old, new):
    assert bool([str(each) for each in differences(old, new)]) == (old != new)
