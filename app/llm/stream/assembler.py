"""Builds one reply from chunks in OpenAI's chat shape, whichever transport brings them."""

from typing import Literal

from app.domain.encoding import storable, storable_json
from app.domain.json_types import Json
from app.domain.json_values import MOST_VALUES
from app.llm.context.tokens import request_tokens, text_tokens
from app.llm.faults import Fault, fault_in_stream
from app.llm.model import Reply, ReplyListener, Request, Usage
from app.llm.profile import Profile
from app.llm.stream.arguments import MOST_ARGUMENT_DEPTH, is_modest
from app.llm.stream.calls import CallAssembler
from app.llm.stream.endings import read_ending, truest_reason
from app.llm.stream.inline_reasoning import ReasoningSplitter, end_of_unopened_reasoning
from app.llm.stream.reasoning import SIGNED_FIELDS, STATE_FIELDS, ReasoningState

MOST_TEXT_CHARS = 2_000_000
# Of the calls, signatures and reasoning blocks together.
MOST_REPLY_CHARS = 2_000_000
MOST_CHUNKS = 500_000

_MOST_TOKENS = 100_000_000


class _Text:
    """Passes on each piece as text that can be stored."""

    def __init__(self, kind: Literal["content", "reasoning"], listener: ReplyListener) -> None:
        self._kind: Literal["content", "reasoning"] = kind
        self._listener = listener
        self._high_surrogate = ""
        self._size = 0
        self.pieces: list[str] = []

    def feed(self, text: str) -> None:
        if self._high_surrogate or not text.isascii() or "\0" in text:
            text, self._high_surrogate = self._high_surrogate + text, ""
            if "\ud800" <= text[-1] <= "\udbff":
                text, self._high_surrogate = text[:-1], text[-1]
            if not (text := storable(text)):
                return
        self._size += len(text)
        if self._size > MOST_TEXT_CHARS:
            raise Fault(f"the reply's {self._kind} is longer than {MOST_TEXT_CHARS} characters")
        self.pieces.append(text)
        self._listener.delta(self._kind, text)


class Assembler:
    """Collects one reply's chunks, and passes its text to the listener as it comes."""

    def __init__(self, profile: Profile, request: Request, listener: ReplyListener) -> None:
        self._profile = profile
        self._request = request
        self._content = _Text("content", listener)
        self._reasoning = _Text("reasoning", listener)
        self._listener = listener
        self._splitter = ReasoningSplitter(self._content.feed, self._reasoning.feed)
        # The field in which reasoning came, and so goes back.
        self._reasoning_field: str | None = None
        self._calls = CallAssembler(request.tools)
        self._state = ReasoningState()
        self._refusal: list[str] = []
        self._usage: Json = {}
        self._size = 0
        self.chunks = 0
        self.finish_reason: str | None = None

    @property
    def spoke(self) -> bool:
        return bool(self._content.pieces or self._reasoning.pieces)

    def feed(self, chunk: Json) -> None:
        self.chunks += 1
        try:
            if chunk.get("error"):
                raise fault_in_stream(chunk)
            if usage := chunk.get("usage"):
                self._usage = dict(usage)
            if choices := chunk.get("choices"):
                choice = choices[0]
                if delta := choice.get("delta") or choice.get("message"):
                    self._feed_delta(delta)
                if reason := choice.get("finish_reason"):
                    self.finish_reason = storable(truest_reason(reason, choice, self.finish_reason))
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise Fault(f"a chunk is not in the chat completions format ({error})", transient=True) from error
        if self.chunks > MOST_CHUNKS or self._size > MOST_REPLY_CHARS:
            raise Fault(f"the reply is longer than {MOST_CHUNKS} chunks or {MOST_REPLY_CHARS} characters")

    def _feed_delta(self, delta: Json) -> None:
        if text := delta.get("reasoning_content"):
            self._reasoning_field = "reasoning_content"
            self._reasoning.feed(text)
        elif text := delta.get("reasoning"):
            self._reasoning_field = "reasoning"
            self._reasoning.feed(text)
        if content := delta.get("content"):
            if isinstance(content, str):
                self._splitter.feed(content)
            else:
                self._feed_parts(content)
            if len(delta) == 1:
                return
        for fragment in delta.get("tool_calls") or ():
            self._size += self._calls.feed(fragment)
        if not STATE_FIELDS.isdisjoint(delta):
            self._size += self._state.feed(delta)
        if refusal := delta.get("refusal"):
            self._refusal.append(str(refusal))
            self._size += len(refusal)

    def _feed_parts(self, parts: list[Json]) -> None:
        """Some gateways stream content as typed parts."""
        for part in parts:
            if text := part.get("text"):
                (self._reasoning if part.get("type") in ("thinking", "reasoning") else self._splitter).feed(text)

    def finish(self, *, voids_earlier: bool) -> Reply:
        if self._refusal:
            raise Fault(f"the model refused: {''.join(self._refusal)}")
        ending = read_ending(self.finish_reason, has_calls=self._calls.begun)
        content, reasoning, inline = self._texts()
        calls, call_states = self._calls.finish(hit_limit=ending == "length")
        written = [content, reasoning, *(call.raw_arguments for call in calls)]
        return Reply(
            content=content,
            reasoning=reasoning,
            calls=calls,
            usage=self._read_usage(written),
            model=self._profile.name,
            finish_reason=ending,
            replay=self._replay(reasoning, inline, call_states, voids_earlier),
        )

    def _texts(self) -> tuple[str, str, str]:
        """The content, the reasoning, and the reasoning as it stood in the content, if it came there."""
        self._splitter.flush()
        content, reasoning = "".join(self._content.pieces), "".join(self._reasoning.pieces)
        if reasoning or not (closer := end_of_unopened_reasoning(content)):
            return content, reasoning, "".join(self._splitter.taken)
        # It has gone out as content, so it is all said again.
        reasoning, answer = content[: closer.start()], content[closer.end() :]
        self._listener.restart()
        if reasoning:
            self._listener.delta("reasoning", reasoning)
        if answer:
            self._listener.delta("content", answer)
        return answer, reasoning, content[: closer.end()]

    def _replay(self, reasoning: str, inline: str, call_states: list[Json], voids_earlier: bool) -> Json | None:
        fields = self._state.finish()
        if self._reasoning_field and SIGNED_FIELDS.isdisjoint(fields):
            fields[self._reasoning_field] = reasoning
        replay: Json = {"origin": self._profile.origin, "message": fields, "calls": call_states}
        if inline:
            replay["inline_reasoning"] = inline
        if voids_earlier:
            replay["voids_earlier"] = True
        elif not (fields or call_states or inline):
            return None
        if not is_modest(replay):
            raise Fault(f"the reply nests deeper than {MOST_ARGUMENT_DEPTH} levels, or holds over {MOST_VALUES} values")
        storable_replay: Json = storable_json(replay)
        return storable_replay

    def _read_usage(self, written: list[str]) -> Usage:
        """Estimates what the provider does not report, so that budgets hold with any provider."""
        details = self._usage.get("prompt_tokens_details")
        counts = self._usage | details if isinstance(details, dict) else self._usage
        prompt = _count(counts, "prompt_tokens") or request_tokens(self._request)
        completion = _count(counts, "completion_tokens") or sum(map(text_tokens, written))
        cached = _count(counts, "cached_tokens") or _count(counts, "prompt_cache_hit_tokens")
        cache_written = _count(counts, "cache_creation_input_tokens") or _count(counts, "cache_write_tokens")
        cost = self._profile.tariff.cost(
            prompt=prompt, completion=completion, cached=cached, cache_written=cache_written
        )
        is_reported = _count(counts, "prompt_tokens") and _count(counts, "completion_tokens")
        return Usage(prompt, completion, cached, cost, estimated=not is_reported)


def _count(counts: Json, key: str) -> int:
    value = counts.get(key)
    return int(value) if isinstance(value, int | float) and 0 < value < _MOST_TOKENS else 0
