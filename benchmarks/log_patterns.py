"""The share of a log's kinds that patterns show, against head and tail: python -m benchmarks.log_patterns LOG...

It takes logs whose lines name the statement that wrote them, such as `server.go:153`. That name is the line's true
kind, and is removed before either method sees the log. Both get the room of one result to a model with a 128k window.
"""

import re
import statistics
import sys
import time
from pathlib import Path

from app.evidence.logs.entries import entries_of
from app.evidence.logs.folding import fold
from app.llm.context.cutting import cut
from app.llm.context.tokens import text_tokens

ROOM_TOKENS = 19_200
STATEMENT = re.compile(r"[\w/@.-]+\.(?:go|c):\d+")


def measure(path: Path) -> tuple[int, int, float, int, float, int]:
    """Lines and kinds; then the share of kinds shown and the characters, by head and tail and by patterns."""
    written = path.read_text(errors="replace").splitlines()
    lines = [STATEMENT.sub("", line, count=1) for line in written]
    kinds: dict[str, list[str]] = {}
    for original, line in zip(written, lines, strict=True):
        if statement := STATEMENT.search(original):
            kinds.setdefault(statement[0], []).append(line[:250])

    def share(shown: str) -> float:
        return statistics.fmean(any(line in shown for line in own) for own in kinds.values())

    ends = cut("\n".join(lines), ROOM_TOKENS)
    patterns = fold(entries_of(lines), ROOM_TOKENS, size=text_tokens).text
    return len(lines), len(kinds), share(ends), len(ends), share(patterns), len(patterns)


def growth(paths: list[Path]) -> float:
    """The time for ten times the lines, over the time for the lines once."""
    lines = [line for path in paths for line in path.read_text(errors="replace").splitlines()]
    seconds = []
    for log in (lines, lines * 10):
        started = time.process_time()
        fold(entries_of(log), ROOM_TOKENS)
        seconds.append(time.process_time() - started)
    return seconds[1] / seconds[0]


def main(paths: list[Path]) -> None:
    rows = {path.stem: measure(path) for path in paths}
    means = [statistics.fmean(column) for column in zip(*rows.values(), strict=True)]
    print("| Log | Lines | Kinds | Head and tail | Characters | Patterns | Characters |\n" + "|---" * 7 + "|")
    for name, row in {**rows, "Mean": means}.items():
        print("| {} | {:,.0f} | {:.0f} | {:.0%} | {:,.0f} | {:.0%} | {:,.0f} |".format(name, *row))
    print(f"\nTen times the lines take {growth(paths):.1f} times as long.")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
