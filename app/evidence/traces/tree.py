"""One trace as a tree, with its critical path and the spans in which failures began."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, eq=False, slots=True)
class Span:
    """One timed piece of work."""

    id: str
    parent_id: str | None
    service: str
    operation: str
    start: int
    duration: int
    # None unless it failed. It is empty if the span does not say why.
    error: str | None = None
    # False for work that its parent only set off, such as a queue's consumer.
    is_awaited: bool = True
    # Its attributes, as they are shown.
    details: str = ""

    @property
    def end(self) -> int:
        return self.start + self.duration

    @property
    def name(self) -> str:
        return f"{self.service} {self.operation}"


class Trace:
    """Takes any spans, one at least. One whose parent is missing, or that is its own ancestor, becomes a root."""

    def __init__(self, trace_id: str, spans: Iterable[Span]) -> None:
        self.id = trace_id
        self.spans = sorted(spans, key=lambda span: (span.start, -span.duration))
        by_id = {span.id: span for span in reversed(self.spans)}
        self.parents = {span: by_id[span.parent_id] for span in self.spans if span.parent_id in by_id}
        self._break_cycles()
        self.children: dict[Span, list[Span]] = defaultdict(list)
        for span, parent in self.parents.items():
            self.children[parent].append(span)
        self.roots = [span for span in self.spans if span not in self.parents]
        # The request itself: the longest span that names no parent, if there is one.
        self.root = max(self.roots, key=lambda span: (span.parent_id is None, span.duration))
        self.orphans = [span for span in self.roots if span.parent_id is not None]

    def _break_cycles(self) -> None:
        settled: set[Span] = set()
        for start in self.spans:
            climbed: set[Span] = set()
            span: Span | None = start
            while span and span not in settled and span not in climbed:
                climbed.add(span)
                span = self.parents.get(span)
            if span and span in climbed:
                del self.parents[span]
            settled |= climbed

    @cached_property
    def critical(self) -> dict[Span, int]:
        """How long the request waited on each span's own work. The values add up to the root's duration.

        Going back from a span's end, it waited on the child that ended last, and before that child began, on the next
        to end. What no such child covers is its own. A child that outlasts its parent was either given up on or
        never waited for, so it counts only from when the others have ended.
        """
        own: dict[Span, int] = {}
        pending = [(self.root, self.root.start, self.root.end)]
        while pending:
            span, start, end = pending.pop()
            own[span], cursor = end - start, end
            awaited = [child for child in self.children[span] if child.is_awaited]
            others_end = max((child.end for child in awaited if child.end <= span.end), default=start)
            for child in sorted(awaited, key=lambda child: (-min(child.end, end), child.start)):
                begins = max(child.start, start, others_end if child.end > span.end else start)
                ends = min(child.end, cursor)
                if begins < ends:
                    pending.append((child, begins, ends))
                    own[span] -= ends - begins
                    cursor = begins
        return own

    @cached_property
    def failure_origins(self) -> list[Span]:
        """The failed spans with no failed span below them."""
        above: set[Span] = set()
        failed = [span for span in self.spans if span.error is not None]
        for span in failed:
            while (parent := self.parents.get(span)) and parent not in above:
                above.add(span := parent)
        return [span for span in failed if span not in above]

    def path_to(self, span: Span, most: int) -> list[Span]:
        """From the top down, the last `most` spans that lead to it."""
        path = [span]
        while len(path) < most and (parent := self.parents.get(path[-1])):
            path.append(parent)
        return path[::-1]
