"""The keys `policy` and `approvals`."""

from typing import Annotated, Literal, Self

import regex
from pydantic import AfterValidator, Field, model_validator

from app.config.base import Section
from app.domain.records import Effect

_TEN_YEARS = 10 * 365 * 86_400


def _compilable(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Action = Literal["deny", "ask", "allow"]
Pattern = Annotated[str, AfterValidator(_compilable)]
Seconds = Annotated[float, Field(gt=0, le=_TEN_YEARS)]


class Approvers(Section):
    """So many people must approve, each from one of the groups if any are named."""

    count: int = Field(1, ge=1, le=100)
    groups: tuple[Annotated[str, Field(min_length=1)], ...] | None = Field(None, min_length=1)


class Rule(Section):
    """Matches a call when every matcher that is given does."""

    name: str | None = None
    action: Action
    tools: tuple[str, ...] | None = Field(None, min_length=1)
    tags: tuple[str, ...] | None = Field(None, min_length=1)
    effect: Effect | None = None
    arguments: dict[str, Pattern] = Field(default_factory=dict)
    approvers: Approvers | None = None

    @model_validator(mode="after")
    def _only_asking_has_approvers(self) -> Self:
        if self.approvers and self.action != "ask":
            raise ValueError("`approvers` is for a rule whose action is `ask`")
        return self


class PolicyConfig(Section):
    rules: tuple[Rule, ...] = ()


class ApprovalsConfig(Section):
    expire_after_seconds: Seconds = 86_400
    allow_self_approval: bool = True
