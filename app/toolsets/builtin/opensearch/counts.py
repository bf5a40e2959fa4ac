"""One call of `opensearch_count`: how many entries match in each step of a range, in all and by a field."""

import math

from app.domain.json_types import Json
from app.evidence.standouts import by_oddness
from app.toolsets.builtin.opensearch.documents import term
from app.toolsets.builtin.opensearch.indices import Indices, gaps_in
from app.toolsets.builtin.operations import Prepared
from app.toolsets.builtin.query_server import Query, QueryFailed, prepared, with_notes
from app.toolsets.builtin.times import Window, iso

_MOST_STEPS = 30
_STEP_SECONDS = (1, 5, 10, 30, 60, 120, 300, 600, 1_800, 3_600, 10_800, 21_600, 43_200)
_DAY_SECONDS = 86_400
# With the steps, within the 10,000 buckets that older servers allow.
_VALUES_COUNTED = 250
_VALUES_SHOWN = 20


class Count:
    """The server counts, so the figures cover every entry of the range."""

    def __init__(self, indices: Indices, arguments: Json) -> None:
        self._indices, self._query, self._by = indices, arguments.get("query"), arguments.get("by")
        self._window = Window.of(arguments)
        least = (self._window.end - self._window.start) / _MOST_STEPS
        self._step = next(
            (step for step in _STEP_SECONDS if step >= least), math.ceil(least / _DAY_SECONDS) * _DAY_SECONDS
        )

    def prepared(self) -> Prepared:
        return prepared(self._request(self._by), self._answer)

    def _request(self, field: str | None) -> Query:
        histogram = {"field": self._indices.config.time_field, "fixed_interval": f"{self._step}s", "min_doc_count": 1}
        steps = {"steps": {"date_histogram": histogram}}
        values = {"values": {"terms": {"field": field, "size": _VALUES_COUNTED}, "aggs": steps}} if field else {}
        query = self._indices.matching(self._query, self._window)
        return self._indices.search({"query": query, "size": 0, "track_total_hits": True, "aggs": steps | values})

    async def _answer(self) -> str:
        field = (
            await self._indices.ask(self._indices.field_query(f"{self._by}*"), self._countable) if self._by else None
        )
        shown, notes = await self._indices.ask(
            self._request(field), lambda reply: (self._show(reply, field), gaps_in(reply))
        )
        return with_notes(shown or await self._indices.why_empty(self._query, self._window), notes)

    def _countable(self, reply: Json) -> str:
        """A text field cannot be counted, but by default it has a twin that can."""
        for name in (str(self._by), f"{self._by}.keyword"):
            if any(kind["aggregatable"] for kind in reply["fields"].get(name, {}).values()):
                return name
        lack = "is text, whose values cannot be counted" if self._by in reply["fields"] else "does not exist"
        raise QueryFailed(f"The field {self._by} {lack} in {self._indices}.")

    def _show(self, reply: Json, field: str | None) -> str:
        if not (total := reply["hits"]["total"]["value"]):
            return ""
        first = self._window.start // self._step * self._step
        heading = (
            f"[Entries {self._window}, in steps of {self._step}s from {iso(first)}. "
            "The first and last steps may be partial.]"
        )
        lines = [heading, self._row("All", self._counts(reply["aggregations"]))]
        return "\n".join([*lines, *(self._values(reply["aggregations"]["values"], field, total) if field else ())])

    def _values(self, values: Json, field: str, total: int) -> list[str]:
        """The commonest, and those whose course over time is least like the others'."""
        buckets = values["buckets"]
        courses = [self._counts(bucket) for bucket in buckets]
        odd = by_oddness([_shape(counts) for counts in courses])
        shown = sorted(list(dict.fromkeys([*range(min(len(buckets), _VALUES_SHOWN // 2)), *odd]))[:_VALUES_SHOWN])
        names = [str(bucket.get("key_as_string", bucket["key"])) for bucket in buckets]
        lines = [self._row(term(field, names[index]), courses[index]) for index in shown]
        counted = sum(bucket["doc_count"] for bucket in buckets)
        if len(shown) < len(buckets):
            rest = counted - sum(buckets[index]["doc_count"] for index in shown)
            lines.append(
                f"[The commonest and most unusual. {len(buckets) - len(shown)} more values have {rest:,} entries.]"
            )
        if rarer := values["sum_other_doc_count"]:
            lines.append(f"[{rarer:,} entries have values rarer than the {len(buckets)} that were counted.]")
        if (lacking := total - counted - rarer) > 0:
            lines.append(f"[{lacking:,} entries have no {field}.]")
        return lines

    def _counts(self, holder: Json) -> list[int]:
        found = {int(bucket["key"] // 1000 // self._step): bucket["doc_count"] for bucket in holder["steps"]["buckets"]}
        steps = range(int(self._window.start // self._step), int(self._window.end // self._step) + 1)
        counts = [found.get(step, 0) for step in steps]
        # A range that ends on a step's edge has only an instant of that step, whose 0 would look like a stop.
        return [*counts[:-2], sum(counts[-2:])] if self._window.end % self._step == 0 else counts

    def _row(self, name: str, counts: list[int]) -> str:
        first = self._window.start // self._step
        peak, onset = counts.index(max(counts)), next((index for index, count in enumerate(counts) if count), 0)
        facts = f"{sum(counts):,}, most at {iso((first + peak) * self._step)}"
        facts += f", none before {iso((first + onset) * self._step)}" if onset else ""
        return f"{name}: {facts}: {' '.join(map(str, counts))}"


def _shape(counts: list[int]) -> tuple[float, float, float]:
    """The shares of its first quarter, its last quarter and its highest step."""
    quarter, total = max(len(counts) // 4, 1), sum(counts) or 1
    return sum(counts[:quarter]) / total, sum(counts[-quarter:]) / total, max(counts) / total
