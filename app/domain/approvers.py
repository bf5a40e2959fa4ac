"""Who may approve a call, and how many must."""

from collections.abc import Collection, Sequence
from datetime import datetime

from pydantic import BaseModel, Field


class Quorum(BaseModel):
    """What one `ask` rule demands: so many people, each in one of the groups if it names any."""

    count: int = 1
    groups: tuple[str, ...] = Field((), fail_fast=True)
    # Demanded by the toolset, so that a change of this service's rules leaves it standing.
    is_toolsets: bool = False

    def admits(self, groups: Collection[str]) -> bool:
        return not self.groups or any(group in groups for group in self.groups)


class Approval(BaseModel):
    by: str
    at: datetime


class GivenApproval(Approval):
    """An approval as it is stored, with what is needed to count it towards a quorum."""

    # The approver's groups at that time, so that the approval can be counted again if the rules change.
    groups: tuple[str, ...] = ()
    # None for one that the first schema holds.
    by_key: bool | None = None
    via: str | None = None


def may_decide(quorums: Sequence[Quorum], groups: Collection[str]) -> bool:
    return not quorums or any(quorum.admits(groups) for quorum in quorums)


def approvals_missing(quorums: Sequence[Quorum], given: Sequence[GivenApproval]) -> int:
    """The fewest further people that could meet every quorum. With no quorum, anyone's approval is enough."""
    return max(
        max(quorum.count - sum(quorum.admits(approval.groups) for approval in given), 0)
        for quorum in quorums or [Quorum()]
    )
