"""The routes that start an investigation of a reported issue, or of Alertmanager's alerts."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, BeforeValidator, Field

from app.api.auth.authenticator import CurrentCaller
from app.api.fields import Document, Question, Text
from app.api.replies import IDEMPOTENT, TURN_REPLIES, CurrentReplier
from app.api.requests import TurnSettings
from app.config.investigations import Sections
from app.domain.encoding import storable_json
from app.intake.alertmanager import Notification
from app.intake.alerts import AlertIntake
from app.investigations.issues import Issue, plan_investigation

router = APIRouter(prefix="/v1", tags=["investigations"])


def _cleaned_texts(sections: object) -> object:
    is_flat = isinstance(sections, dict) and all(isinstance(what, str) for what in sections.values())
    return storable_json(sections) if is_flat else sections


class InvestigationRequest(TurnSettings):
    title: Question
    description: Text
    source: Text | None = None
    issue_id: Text | None = Field(None, description="The source's own name for the issue, for runbook rules.")
    subject: Document | Text | None = Field(None, description="What is affected. Runbook rules see its `labels`.")
    context: Document | Text | None = None
    sections: Annotated[Sections, BeforeValidator(_cleaned_texts)] | None = Field(
        None, description="Each title, and what belongs under it."
    )
    post_processing_prompt: Text | None = Field(None, description="Rewrites `analysis`; empty to turn it off.")

    def issue(self) -> Issue:
        subject, context = ({"text": part} if isinstance(part, str) else part for part in (self.subject, self.context))
        return Issue(self.title, self.description, self.source or "", subject or {}, context or {}, self.issue_id or "")


class AlertTurns(BaseModel):
    turn_ids: list[UUID]
    refused: list[str] = Field([], description="Why each of the first 20 malformed alerts was left out, if any was.")


@router.post("/investigations", responses=TURN_REPLIES, openapi_extra=IDEMPOTENT)
async def start_investigation(body: InvestigationRequest, replier: CurrentReplier) -> Response:
    options = body.options(post_processing_prompt=body.post_processing_prompt)
    plan = await plan_investigation(replier.turns.config, body.issue(), options, body.sections)
    return await replier.start(body, plan.turn)


@router.post("/hooks/alertmanager", status_code=202, response_model_exclude_defaults=True)
async def take_alerts(body: Notification, caller: CurrentCaller, request: Request) -> AlertTurns:
    """Gives one turn for each firing alert's fingerprint and `startsAt`, or for their group. A storm's start later."""
    intake: AlertIntake = request.app.state.alert_intake
    return AlertTurns(turn_ids=await intake.take(caller, body), refused=body.refused)
