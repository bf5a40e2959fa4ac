"""Cuts texts to a budget of tokens, keeping the head and the tail of each."""

from collections.abc import Callable, Sequence

from app.llm.context.tokens import MOST_CHARS_PER_TOKEN, text_tokens


def fair_limit(sizes: Sequence[int], budget: int) -> int:
    """The largest limit under which the sizes fit the budget together: small ones whole, large ones alike."""
    for position, size in enumerate(sorted(sizes)):
        share = budget // (len(sizes) - position)
        if size > share:
            return max(share, 0)
        budget -= size
    return max(sizes, default=0)


def cut(text: str, limit: int, mark: Callable[[int], str] = lambda _: " [...] ") -> str:
    """Replaces the middle of a text over `limit` tokens with `mark(length of the head)`, which is never cut."""
    mark_size = text_tokens(mark(len(text)))
    # What lies further in than this cannot be kept, so it is not counted.
    reach = max(limit, mark_size, 1) * MOST_CHARS_PER_TOKEN // 2
    ends = text if len(text) <= 2 * reach else text[:reach] + text[-reach:]
    size = text_tokens(ends)
    if size <= max(limit, mark_size):
        return text
    room = max(limit - mark_size, 0)
    keep = len(ends) * room // size // 2
    # The ends may be denser than the whole.
    while keep and (kept := text_tokens(text[:keep] + text[-keep:])) > room:
        keep = min(keep * room // kept, keep * 49 // 50)
    return text[:keep] + mark(keep) + text[len(text) - keep :]


def cut_lines(lines: Sequence[str], budget: int) -> list[str]:
    """Cuts the longest lines until all fit the budget, with a token for each line break."""
    limit = fair_limit([text_tokens(line) for line in lines], budget - len(lines))
    return [cut(line, limit) for line in lines]
