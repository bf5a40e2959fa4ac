"""How much of a step's tool results the model gets."""

from collections.abc import Sequence

from app.llm.context.cutting import cut, fair_limit
from app.llm.context.tokens import MOST_CHARS_PER_TOKEN, MOST_TOKENS_PER_CHAR, prompt_room, text_tokens
from app.llm.model import Model

_RESULT_SHARE_OF_WINDOW = 0.15
_MOST_RESULT_TOKENS = 25_000
_STEP_SHARE_OF_ROOM = 0.4
# For the words that say where a page lies in its result.
_PAGE_HEADING_TOKENS = 80
_LEAST_PAGE_CHARS = 100


def share_room(model: Model, results: Sequence[tuple[str, str]]) -> list[str]:
    """From each (tool_call_id, text) of one step to the text that the model gets."""
    return fit_results(results, _step_tokens(model), _result_tokens(model))


def fit_results(results: Sequence[tuple[str, str]], together: int, each: int = _MOST_RESULT_TOKENS) -> list[str]:
    sizes = [each if len(text) > each * MOST_CHARS_PER_TOKEN else min(text_tokens(text), each) for _, text in results]
    limit = fair_limit(sizes, together)
    return [_cut_result(call_id, text, limit) for call_id, text in results]


def result_chars(model: Model) -> int:
    """The size of a page that is never cut when it is its step's only result."""
    return max(int((_result_tokens(model) - _PAGE_HEADING_TOKENS) / MOST_TOKENS_PER_CHAR), _LEAST_PAGE_CHARS)


def _step_tokens(model: Model) -> int:
    return int(prompt_room(model) * _STEP_SHARE_OF_ROOM)


def _result_tokens(model: Model) -> int:
    return min(int(model.context_window * _RESULT_SHARE_OF_WINDOW), _MOST_RESULT_TOKENS, _step_tokens(model))


def _cut_result(call_id: str, text: str, limit: int) -> str:
    def mark(offset: int) -> str:
        return (
            "\n[... truncated: the middle is omitted. Narrow the call, or page or search the rest with "
            f'read_result(tool_call_id="{call_id}", offset={offset}) ...]\n'
        )

    return cut(text, limit, mark)
