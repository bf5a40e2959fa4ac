"""Sorts a log's entries into kinds, and ranks the kinds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

from app.evidence.logs.entries import Entry, is_frame
from app.evidence.logs.wording import ERROR, ROUTINE, VARIABLE, Words, severity, words_of

# A place that this many words fill holds a name, such as a user's. With fewer, each is a message of its own.
_MANY_WORDS = 8
_DETAIL_LINES = 8
# Bounds what is remembered of a log in which no line is like another.
_MOST_REMEMBERED = 200_000


@dataclass(eq=False)
class Kind:
    """Entries that differ only in their numbers, ids and names."""

    words: Words
    severity: int
    entries: list[Entry] = field(default_factory=list)
    # In the earlier log, if one was given.
    earlier: list[Entry] = field(default_factory=list)


def kinds_of(entries: Sequence[Entry], earlier: Sequence[Entry] = ()) -> list[Kind]:
    """The severe first; then the new, which the earlier log lacks; then the rare."""
    distinct: dict[Words, Words] = {}
    wordings = [distinct.setdefault(words, words) for words in map(_wording, (*entries, *earlier))]
    levels = {words: severity(words) for words in distinct}
    general = _generalised(levels)
    kinds: dict[tuple[Words, int], Kind] = {}
    for index, (entry, words) in enumerate(zip((*entries, *earlier), wordings, strict=True)):
        key = general[words], max(levels[words], ERROR if entry.is_trace else ROUTINE)
        kind = kinds.get(key) or kinds.setdefault(key, Kind(*key))
        (kind.entries if index < len(entries) else kind.earlier).append(entry)
    return sorted(kinds.values(), key=lambda kind: (-kind.severity, bool(kind.earlier), len(kind.entries)))


def by_novelty(kinds: Sequence[Kind]) -> list[Kind]:
    """For when not all fit: those that say most that is new come first, so variants of one cannot crowd out the rest.

    A kind's worth is the share of its pairs of words that no kind before it has, and a third for each step of severity.
    """
    seen: set[tuple[int, str, str]] = set()
    worth = {}
    for kind in kinds:
        pairs = {(kind.severity, *pair) for pair in pairwise(("", *kind.words, ""))}
        worth[kind] = len(pairs - seen) / len(pairs) + kind.severity / 3
        if len(seen) < _MOST_REMEMBERED:
            seen |= pairs
    return sorted(kinds, key=lambda kind: -worth[kind])


def _wording(entry: Entry) -> Words:
    """A trace is known by its messages and its outermost and innermost frames, whatever its depth."""
    if len(entry.lines) == 1 and "\n" not in entry.lines[0]:
        return words_of(entry.lines[0])
    lines = entry.text.split("\n")
    if frames := [line for line in lines if is_frame(line)]:
        lines = [*(line for line in lines if not line[:1].isspace()), frames[0], frames[-1]]
    if len(lines) > 2 * _DETAIL_LINES:
        del lines[_DETAIL_LINES:-_DETAIL_LINES]
    return tuple(word for line in lines for word in words_of(line))


def _generalised(wordings: Collection[Words]) -> dict[Words, Words]:
    """Names without a digit are found by their number: many wordings that differ only in the same places are one."""
    fillers: defaultdict[Words, set[str]] = defaultdict(set)
    for place, word in islice(chain.from_iterable(map(_places, wordings)), _MOST_REMEMBERED):
        fillers[place].add(word)
    named = {place for place, words in fillers.items() if len(words) >= _MANY_WORDS}
    groups: defaultdict[Words, list[Words]] = defaultdict(list)
    for words in wordings:
        # Keys and codes have an equals sign, and are never names.
        masked = (VARIABLE if place in named and "=" not in word else word for place, word in _places(words))
        groups[tuple(masked)].append(words)
    return {words: key if len(group) >= _MANY_WORDS else words for key, group in groups.items() for words in group}


def _places(words: Words) -> Iterator[tuple[Words, str]]:
    """Each word with its place: the two words before it and the one after."""
    padded = ("", "", *words, "")
    return zip(zip(padded, padded[1:], padded[3:], strict=False), words, strict=True)
