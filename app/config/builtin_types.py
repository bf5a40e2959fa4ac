"""The config class of each type of built-in toolset."""

from app.config.builtin import (
    BuiltinConfig,
    CodeConfig,
    GitConfig,
    IncidentsConfig,
    KubernetesConfig,
    LokiConfig,
    PostgresConfig,
    PrometheusConfig,
    QueryServerConfig,
    ShellConfig,
    WebConfig,
)
from app.config.opensearch import OpenSearchConfig

BUILTIN_CONFIGS: dict[str, type[BuiltinConfig]] = {
    "shell": ShellConfig,
    "kubernetes": KubernetesConfig,
    "prometheus": PrometheusConfig,
    "loki": LokiConfig,
    "opensearch": OpenSearchConfig,
    "elasticsearch": OpenSearchConfig,
    "jaeger": QueryServerConfig,
    "postgres": PostgresConfig,
    "web": WebConfig,
    "git": GitConfig,
    "code": CodeConfig,
    "incidents": IncidentsConfig,
}
