"""How often the ranking of changes finds the faulty service: python -m benchmarks.changes CASES.jsonl.gz...

A line of a file is one case: the faulty service as `root`, the number of samples `before` the fault, and `series` of
`{service, metric, values}`. Of each four cases, the first two were used to choose the method and the others held out.
"""

import gzip
import json
import math
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from app.domain.json_types import Json
from app.evidence.changes import Series, change_of, rank

Score = Callable[[Sequence[float], Sequence[float]], float]


def inquest(case: Json) -> dict[str, float]:
    every = (
        Series("", series["service"], series["metric"], [math.nan if v is None else v for v in series["values"]])
        for series in case["series"]
    )
    ranking = rank(change for series in every if (change := change_of(series, case["before"])))
    return {ranked.group: ranked.score for ranked in ranking}


def n_sigma(before: Sequence[float], after: Sequence[float]) -> float:
    return (max(after) - statistics.fmean(before)) / (statistics.pstdev(before) or 1)


def interquartile(before: Sequence[float], after: Sequence[float]) -> float:
    first, second, third = statistics.quantiles(before, method="inclusive")
    return (max(after) - second) / (third - first or 1)


def baseline(score: Score, case: Json) -> dict[str, float]:
    """A service scores as its highest series."""
    scores: dict[str, float] = {}
    for series in case["series"]:
        before = [value for value in series["values"][: case["before"]] if value is not None]
        after = [value for value in series["values"][case["before"] :] if value is not None]
        if len(before) > 2 and after:
            scores[series["service"]] = max(score(before, after), scores.get(series["service"], -math.inf))
    return scores


def place(scores: dict[str, float], root: str) -> float:
    """A tie counts against the method."""
    return sum(score >= scores[root] for score in scores.values()) if root in scores else math.inf


def main(paths: list[Path]) -> None:
    files = [[json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()] for path in paths]
    halves = {
        name: [case for cases in files for number, case in enumerate(cases) if number // 2 % 2 == half]
        for half, name in enumerate(["Used to choose", "Held out"])
    }
    methods = [inquest, partial(baseline, n_sigma), partial(baseline, interquartile)]
    print("| Cases | Number | Inquest | n-sigma | Interquartile |\n" + "|---" * 5 + "|")
    for name, cases in halves.items():
        places = [[place(method(case), case["root"]) for case in cases] for method in methods]
        counts = [" / ".join(str(sum(found <= top for found in own)) for top in (1, 3, 5)) for own in places]
        print(f"| {name} | {len(cases)} | {' | '.join(counts)} |")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
