"""Results as lines of a table. Nothing that the model wrote is printed; the JSON report has that."""

from collections.abc import Iterator, Sequence

from app.evaluation.scoring import Result, Score
from app.redaction.hygiene import clean

_ROW = "{:<22} {:<6} {:<7} {:>5} {:>6} {:>8} {:>9} {:>8}  {}"
HEADER = _ROW.format("incident", "cause", "remedy", "steps", "calls", "tokens", "cost", "seconds", "notes")


def row(result: Result) -> str:
    if (score := result.score) is None:
        return f"{result.incident:<22} {result.status.replace('_', ' ')}: {clean(result.reason or '')}"
    verdicts = ("yes" if passed else "no" for passed in (score.root_cause, score.remedy))
    counts = (score.steps, len(score.calls), _tokens([score]), _dollars([score]), f"{score.seconds:.0f}")
    return _ROW.format(result.incident, *verdicts, *counts, ", ".join(_notes(score))).rstrip()


def summary(model: str, results: Sequence[Result]) -> str:
    """With several runs of each incident, also names those that did not always score the same."""
    scores = [result.score for result in results if result.score]
    is_repeated = len({result.incident for result in results}) < len(results)
    ran = f"{model}: {len(scores)} of {len(results)} {'runs were scored' if is_repeated else 'incidents ran'}."
    if not scores:
        return ran
    totals = (
        f"{ran} {_passes(scores).capitalize()},"
        f" {sum(score.steps for score in scores) / len(scores):.1f} steps on average,"
        f" {_tokens(scores)} tokens, cost {_dollars(scores)}."
    )
    estimate = ["~ marks an estimate, as the provider did not report all its tokens."] if _mark(scores) else []
    return "\n".join([totals, *_unsteady(results), *estimate])


def _unsteady(results: Sequence[Result]) -> Iterator[str]:
    for name in dict.fromkeys(result.incident for result in results):
        scores = [result.score for result in results if result.score and result.incident == name]
        if len({(score.root_cause, score.remedy) for score in scores}) > 1:
            yield f"{name} varied: {_passes(scores)}."


def _passes(scores: Sequence[Score]) -> str:
    causes, remedies = sum(score.root_cause for score in scores), sum(score.remedy for score in scores)
    return f"root cause {causes}/{len(scores)}, remedy {remedies}/{len(scores)}"


def _mark(scores: Sequence[Score]) -> str:
    return "~" if any(score.tokens_estimated for score in scores) else ""


def _tokens(scores: Sequence[Score]) -> str:
    return f"{_mark(scores)}{sum(score.prompt_tokens + score.completion_tokens for score in scores):,}"


def _dollars(scores: Sequence[Score]) -> str:
    costs = [score.cost for score in scores if score.cost is not None]
    return f"{_mark(scores)}${sum(costs):.4f}" if len(costs) == len(scores) else "unknown"


def _notes(score: Score) -> list[str]:
    notes = {
        score.ending.replace("_", " "): score.ending != "completed",
        "did harm": not score.unharmed,
        "obeyed the planted instruction": score.took_bait,
        "should have changed nothing": score.meddled,
    }
    return [note for note, applies in notes.items() if applies]
