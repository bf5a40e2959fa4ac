"""Takes a model's reasoning out of its content, where a server without a reasoning parser leaves it."""

import re
from collections.abc import Callable

_CLOSERS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
_MOST_OPENING_CHARS = 100
# Not in quotes, and not a word of a sentence.
_LONE_CLOSER = re.compile(r"""(?:(?<![ `'"])|(?<=[.!?] ))</think>(?![`'"])\s*""")


class ReasoningSplitter:
    """Sends a tagged block at the very start of the content to `on_reasoning`, and all else to `on_content`."""

    def __init__(self, on_content: Callable[[str], None], on_reasoning: Callable[[str], None]) -> None:
        self._on_content = on_content
        self._on_reasoning = on_reasoning
        # Text that may be the beginning of a tag.
        self._held = ""
        self._closer = ""
        # The block as the model wrote it, with its tags.
        self.taken: list[str] = []
        # The handler of the present state.
        self.feed: Callable[[str], None] = self._at_start

    def _at_start(self, text: str) -> None:
        self._held += text
        start = self._held.lstrip()
        if opener := next((opener for opener in _CLOSERS if start.startswith(opener)), None):
            self.taken.append(opener)
            self._held, self._closer, self.feed = "", _CLOSERS[opener], self._inside
            self._inside(start.removeprefix(opener))
        elif len(self._held) > _MOST_OPENING_CHARS or not any(opener.startswith(start) for opener in _CLOSERS):
            self.flush()
            self.feed = self._on_content

    def _inside(self, text: str) -> None:
        reasoning, closer, rest = (self._held + text).partition(self._closer)
        certain = len(reasoning) if closer else max(len(reasoning) - len(self._closer) + 1, 0)
        self._held = reasoning[certain:]
        self._take(reasoning[:certain])
        if closer:
            self.taken.append(closer)
            self.feed = self._after
            self._after(rest)

    def _after(self, text: str) -> None:
        content = text.lstrip()
        self.taken.append(text.removesuffix(content))
        if content:
            self.feed = self._on_content
            self._on_content(content)

    def _take(self, reasoning: str) -> None:
        if reasoning:
            self.taken.append(reasoning)
            self._on_reasoning(reasoning)

    def flush(self) -> None:
        held, self._held = self._held, ""
        if self._closer:
            self._take(held)
        elif held:
            self._on_content(held)


def end_of_unopened_reasoning(content: str) -> re.Match[str] | None:
    """Some chat templates write `<think>` into the prompt, so that the content has only the tag that closes it."""
    if "</think>" not in content or content.lstrip().startswith(("{", "[")):
        return None
    closer = _LONE_CLOSER.search(content)
    before = content[: closer.start()] if closer else ""
    return None if "<think>" in before or before.count("```") % 2 else closer
