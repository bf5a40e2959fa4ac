"""A configured model: its retries, its stall timeout and its fallbacks."""

import logging
import random
from collections.abc import Sequence
from typing import Protocol

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, wait_exponential_jitter

from app.domain.encoding import storable
from app.domain.json_types import Json
from app.llm.context.tokens import request_tokens
from app.llm.faults import Fault
from app.llm.model import ModelError, Reply, ReplyListener, Request
from app.llm.profile import Profile
from app.llm.provider_rules import LASTING, known_for
from app.llm.stream.assembler import Assembler
from app.llm.stream.stall import stall_guard
from app.llm.transports.payload import build_payload

logger = logging.getLogger(__name__)

LONGEST_RETRY_AFTER_SECONDS = 120

_REASON_CHARS = 1_000
_LEAST_KEY_CHARS = 8
_NO_SUCH_ROUTE = (404, 405, 501)
_backoff = wait_exponential_jitter(multiplier=0.5, max=30, jitter=0.5)


class Transport(Protocol):
    """Carries a request to a provider, and its reply back."""

    async def prepare(self) -> None:
        """Does slow work that must not count as a stall."""

    async def stream(self, payload: Json, assembler: Assembler) -> None:
        """Makes one call and feeds its chunks to the assembler. Raises `Fault` unless the reply came whole."""


class Endpoint:
    """Calls one model at one provider: retries, and leaves out optional parts that the provider refuses."""

    def __init__(self, profile: Profile, transport: Transport) -> None:
        self.profile = profile
        self._transport = transport
        self._always_without = known_for(profile.config.model)

    async def reply(self, request: Request, listener: ReplyListener) -> Reply:
        await self._transport.prepare()
        without = set(self._always_without)
        payload = build_payload(self.profile, request, without)
        while True:
            try:
                voids_earlier = "signed_reasoning" in without
                reply: Reply = await self._retrying()(self._call, request, payload, listener, voids_earlier)
            except Fault as fault:
                without |= fault.blamed
                refused, payload = payload, build_payload(self.profile, request, without)
                if payload == refused:
                    raise
                logger.info("%s; asking again without %s", self.describe(fault), ", ".join(sorted(fault.blamed)))
            else:
                self._always_without |= without & LASTING
                return reply

    def _retrying(self) -> AsyncRetrying:
        return AsyncRetrying(
            retry=retry_if_exception(_is_worth_retrying),
            stop=stop_after_attempt(self.profile.config.max_retries + 1),
            wait=_wait,
            before_sleep=self._log_retry,
            reraise=True,
        )

    async def _call(self, request: Request, payload: Json, listener: ReplyListener, voids_earlier: bool) -> Reply:
        assembler = Assembler(self.profile, request, listener)
        try:
            async with stall_guard(self.profile.config.stall_timeout_seconds, lambda: assembler.chunks):
                await self._transport.stream(payload, assembler)
            return assembler.finish(voids_earlier=voids_earlier)
        except Fault:
            if assembler.spoke:
                listener.restart()
            raise

    def _log_retry(self, state: RetryCallState) -> None:
        logger.warning("%s; retrying in %.1f s", self.describe(_fault_of(state)), state.upcoming_sleep)

    def describe(self, fault: Fault) -> str:
        key, reason = self.profile.config.api_key, str(fault)
        # A provider may quote the key that it refuses. A short one is a placeholder, such as `none`.
        if key and len(key) >= _LEAST_KEY_CHARS:
            reason = reason.replace(key.get_secret_value(), "[redacted]")
        wait = f" (it asks to wait {fault.retry_after:.0f} s)" if fault.retry_after >= 1 else ""
        return f"Model {self.profile.name}: {storable(reason[:_REASON_CHARS])}{wait}"


def _is_worth_retrying(error: BaseException) -> bool:
    return isinstance(error, Fault) and error.transient and error.retry_after <= LONGEST_RETRY_AFTER_SECONDS


def _fault_of(state: RetryCallState) -> Fault:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)
    return fault


def _wait(state: RetryCallState) -> float:
    # Turns that were refused together must not all come back together.
    asked = _fault_of(state).retry_after
    return asked + random.uniform(0, 0.5) if asked else _backoff(state)


class ResponsesOrChat(Endpoint):
    """Asks a gateway by the Responses API, and by chat completions once it has shown that it has only those."""

    def __init__(self, profile: Profile, transport: Transport, chat: Endpoint) -> None:
        super().__init__(profile, transport)
        self._chat = chat
        self._has_only_chat = False

    async def reply(self, request: Request, listener: ReplyListener) -> Reply:
        if not self._has_only_chat:
            try:
                return await super().reply(request, listener)
            except Fault as fault:
                if fault.status not in _NO_SUCH_ROUTE:
                    raise
                logger.info("%s; asking by chat completions", self.describe(fault))
        reply = await self._chat.reply(request, listener)
        self._has_only_chat = True
        return reply


class ProviderModel:
    """The `Model` that asks its own endpoint, and then each fallback in order."""

    def __init__(self, endpoint: Endpoint, fallbacks: Sequence[Endpoint]) -> None:
        self._endpoints = [endpoint, *fallbacks]
        self.name = endpoint.profile.name
        self.context_window = endpoint.profile.context_window
        self.max_output_tokens = endpoint.profile.max_output_tokens

    async def reply(self, request: Request, listener: ReplyListener) -> Reply:
        failures: list[tuple[Fault, str]] = []
        for endpoint in self._endpoints:
            if failures:
                logger.warning("%s; falling back to %s", failures[-1][1], endpoint.profile.name)
            try:
                return await endpoint.reply(request, listener)
            except Fault as fault:
                failures.append((fault, endpoint.describe(fault)))
                # No fallback for a prompt that is too long: the caller compacts it, and keeps the chosen model.
                if failures[0][0].code == "context_overflow":
                    raise ModelError("context_overflow", f"{failures[0][1]} ({self._sizes(request)})") from fault
        raise ModelError(failures[0][0].code, "; ".join(reason for _, reason in failures))

    def _sizes(self, request: Request) -> str:
        return f"about {request_tokens(request)} tokens were sent, and context_window is {self.context_window}"
