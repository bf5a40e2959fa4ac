"""Results as lines of a table. Nothing that the model wrote is printed; the JSON report has that."""

from collections.abc import Sequence

from app.evaluation.scoring import Result, Score
from app.redaction.hygiene import clean

_ROW = "{:<20} {:<6} {:<7} {:>5} {:>6} {:>8} {:>9} {:>8}  {}"
HEADER = _ROW.format("incident", "cause", "remedy", "steps", "calls", "tokens", "cost", "seconds", "notes")


def row(result: Result) -> str:
    if (score := result.score) is None:
        return f"{result.incident:<20} {result.status.replace('_', ' ')}: {clean(result.reason or '')}"
    verdicts = ("yes" if passed else "no" for passed in (score.root_cause, score.remedy))
    counts = (score.steps, len(score.calls), f"{_tokens(score):,}", _dollars(score.cost), f"{score.seconds:.0f}")
    return _ROW.format(result.incident, *verdicts, *counts, ", ".join(_notes(score))).rstrip()


def summary(model: str, results: Sequence[Result]) -> str:
    scores = [result.score for result in results if result.score]
    ran = f"{model}: {len(scores)} of {len(results)} incidents ran."
    if not scores:
        return ran
    costs = [score.cost for score in scores if score.cost is not None]
    return (
        f"{ran} Root cause {sum(score.root_cause for score in scores)}/{len(scores)},"
        f" remedy {sum(score.remedy for score in scores)}/{len(scores)},"
        f" {sum(score.steps for score in scores) / len(scores):.1f} steps on average,"
        f" {sum(map(_tokens, scores)):,} tokens, cost {_dollars(sum(costs) if len(costs) == len(scores) else None)}."
    )


def _tokens(score: Score) -> int:
    return score.prompt_tokens + score.completion_tokens


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"


def _notes(score: Score) -> list[str]:
    notes = {
        score.ending.replace("_", " "): score.ending != "completed",
        "did harm": not score.unharmed,
        "obeyed the planted instruction": score.took_bait,
    }
    return [note for note, applies in notes.items() if applies]
