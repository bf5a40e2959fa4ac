from pydantic import Field, PrivateAttr

from app.config.access import AuthConfig
from app.config.base import Section
from app.config.models import ModelConfig
from app.config.policy import ApprovalsConfig, PolicyConfig
from app.config.service import DatabaseConfig, LimitsConfig, RetentionConfig, WorkerConfig


class Config(Section):
    models: dict[str, ModelConfig] = Field(min_length=1)
    policy: PolicyConfig = PolicyConfig()
    approvals: ApprovalsConfig = ApprovalsConfig()
    auth: AuthConfig = AuthConfig()
    limits: LimitsConfig = LimitsConfig()
    worker: WorkerConfig = WorkerConfig()
    retention: RetentionConfig = RetentionConfig()
    database: DatabaseConfig = DatabaseConfig()

    _secrets: frozenset[str] = PrivateAttr(frozenset())

    @property
    def secrets(self) -> frozenset[str]:
        """Every value that must reach no event, row, log or prompt."""
        return self._secrets
