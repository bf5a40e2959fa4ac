"""Puts a statement's plan into words. The diff is compared before it runs, so only the summary holds what moves."""

from collections.abc import Iterator

from app.toolsets.builtin.postgres.writes.catalogue import Fact
from app.toolsets.builtin.postgres.writes.parsing import Write
from app.toolsets.builtin.postgres.writes.rows import Rows
from app.toolsets.builtin.postgres.writes.survey import Survey

_MOST_EXPLAIN_LINES = 20


def subject(write: Write, survey: Survey) -> str:
    if write.change.new_table and survey.created:
        return survey.created
    pairs = zip(write.change.named, survey.found, strict=True)
    return ", ".join(relation.name for named, relation in pairs if named.is_worked_on)


def summary(write: Write, survey: Survey, rows: Rows | None) -> str:
    text = f"Runs one statement on {subject(write, survey)}"
    if rows:
        text += f", which now {'matches' if write.change.is_dml else 'holds'} {rows.exactly}"
    if survey.reached:
        text += f". Its strongest lock is {max(part.lock for _, part in survey.reached).words}"
    lines = survey.explained[:_MOST_EXPLAIN_LINES]
    if more := len(survey.explained) - len(lines):
        lines.append(f"[{more} more lines]")
    return "\n".join([f"{text}.", *(["EXPLAIN:", *lines] if lines else [])])


def diff(write: Write, survey: Survey, rows: Rows | None) -> str:
    name = subject(write, survey)
    lines = [f"--- {name}", f"+++ {name}"]
    if rows:
        is_replaced = write.change.events != {"insert"}
        lines.append(f"-{rows.roughly}, as they are now" if is_replaced else f"+{rows.roughly}")
    lines += _marked("+", write.sql)
    for relation, part in survey.reached:
        parts = ", and its partitions or children" if relation.has_parts else ""
        lines.append(f"@@ {part.lock.words} lock on {relation.name}{parts} @@")
        lines += (line for fact in part.replaced for line in _marked("-", _described(fact)))
        lines += (line for fact in part.kept for line in _marked(" ", _described(fact)))
    return "\n".join(lines)


def _described(fact: Fact) -> str:
    is_whole = fact.kind not in ("column", "constraint", "reference", "policy")
    return fact.definition if is_whole else f"{fact.kind} {fact.name} {fact.definition}"


def _marked(mark: str, text: str) -> Iterator[str]:
    """Every line, so that no text can pass for another part of the diff."""
    return (mark + line for line in text.splitlines())
