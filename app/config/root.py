from pydantic import Field, PrivateAttr

from app.config.access import AuthConfig
from app.config.code import HookConfig
from app.config.includes import Include, ToolsFile
from app.config.investigations import AlertsConfig, InvestigationsConfig, RunbookRule
from app.config.models import ModelConfig
from app.config.paths import ConfigPath
from app.config.policy import ApprovalsConfig, PolicyConfig
from app.config.service import DatabaseConfig, LimitsConfig, RetentionConfig, WorkerConfig


class Config(ToolsFile):
    models: dict[str, ModelConfig] = Field(min_length=1)
    include: tuple[Include, ...] = ()
    hooks: tuple[HookConfig, ...] = ()
    policy: PolicyConfig = PolicyConfig()
    approvals: ApprovalsConfig = ApprovalsConfig()
    auth: AuthConfig = Field(default_factory=AuthConfig)
    runbooks: tuple[RunbookRule, ...] = ()
    skills: tuple[ConfigPath, ...] = ()
    investigations: InvestigationsConfig = InvestigationsConfig()
    alerts: AlertsConfig = AlertsConfig()
    limits: LimitsConfig = LimitsConfig()
    worker: WorkerConfig = WorkerConfig()
    retention: RetentionConfig = RetentionConfig()
    database: DatabaseConfig = DatabaseConfig()

    _secrets: frozenset[str] = PrivateAttr(frozenset())

    @property
    def secrets(self) -> frozenset[str]:
        """Every value that must reach no event, row, log or prompt."""
        return self._secrets
