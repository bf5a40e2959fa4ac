"""Maps the settings of HolmesGPT's built-in toolsets onto Inquest's. None that limits a toolset is dropped."""

import re
from collections.abc import Callable

from app.config.holmes.remarks import Remarks
from app.domain.json_types import Json

_KUBERNETES = ("kubernetes/core", "kubernetes/logs")
_NEEDLESS = {
    "core_investigation": "the model needs no tool to plan.",
    "datetime": "the model is told the time.",
    "runbook": "runbooks are listed under `skills`.",
    "skills": "skills are listed under `skills`, at the top of the file.",
}
_FAMILIES_WITH_A_FILE = (
    *("aks", "argocd", "cilium", "crossplane", "docker", "helm", "hubble"),
    *("inspektor-gadget", "kubernetes", "kubevela", "openshift", "slab"),
)
_TYPES = ("database", "http", "mongodb")
_KEPT = ("enabled", "llm_instructions")
_DESCRIPTIVE = ("name", "type", "subtype", "description", "tags", "docs_url", "icon_url", "expose_remotely", "config")
# Its timeouts, caches and sizes, for which Inquest has its own.
_TUNING = re.compile(
    r".*(timeout|cache_duration|time_window|size_limit|last_hours).*|fetch_\w+_api"
    r"|tool_calls_return_data|max_retries|external_url|healthcheck|labels"
)
_CREDENTIALS = {"api_key", "username", "password"}
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
_OTHER_WAYS = "use an MCP server for it, or `openapi` or `http` tools"


def is_builtin_of_holmes(name: object, entry: Json) -> bool:
    if "type" in entry or entry.get("enabled") is False:
        return entry.get("type") in _TYPES
    return (
        name in _MAPPERS
        or name in _NEEDLESS
        or (str(name).partition("/")[0] in _FAMILIES_WITH_A_FILE and name != "kubernetes")
    )


def as_builtins(name: str, entries: Json, remarks: Remarks) -> Json:
    """The entries, by name, that stand for this one."""
    entry = entries[name]
    kind = entry.get("type", name)
    if entry.get("enabled") is False:
        return {}
    if kind in _NEEDLESS:
        remarks.ignore(_NEEDLESS[kind])
    elif kind in _TYPES and kind not in _MAPPERS:
        remarks.at("type").refuse(f"Inquest has no toolset of this type; {_OTHER_WAYS}")
    elif kind not in _MAPPERS:
        remarks.refuse("its tools are in a file of HolmesGPT's; remove this entry, and list that file under `include`")
    elif not isinstance(entry.get("config") or {}, dict):
        remarks.at("config").refuse("must be a mapping of keys to values")
    elif name in _KUBERNETES and any(_is_off(entries.get(other)) for other in _KUBERNETES):
        remarks.refuse("Inquest's `kubernetes` reads objects and logs alike; use it, with a `deny` rule for the rest")
    else:
        return _mapped(name, kind, entry, remarks)
    return {}


def _is_off(entry: object) -> bool:
    return isinstance(entry, dict) and entry.get("enabled") is False


def _mapped(name: str, kind: str, entry: Json, remarks: Remarks) -> Json:
    ours, mapper = _MAPPERS[kind]
    for key in (key for key in entry if key not in (*_KEPT, *_DESCRIPTIVE)):
        advice = "use an `ask` rule" if key == "approval_required_tools" else f"see the keys of `{ours}`"
        remarks.at(key).refuse(f"has no counterpart in Inquest's toolset `{ours}`; {advice}")
    kept = {key: entry[key] for key in _KEPT if entry.get(key) is not None}
    kept = {key: value for key, value in kept.items() if value is not True}
    mapped: Json = {}
    remarks = remarks.at("config")
    for instance, config in _instances(name if kind in _TYPES else ours, entry.get("config") or {}, remarks).items():
        settings = mapper(config, remarks)
        mapped[instance] = {
            "type": ours,
            **kept,
            **{key: value for key, value in settings.items() if value is not None},
        }
        # The mapper has taken the keys that it knows.
        for key in config:
            if _TUNING.fullmatch(str(key)):
                remarks.at(key).ignore(f"Inquest's toolset `{ours}` has settings of its own.")
            elif config[key] not in (None, [], {}):
                remarks.at(key).refuse(f"has no counterpart in Inquest's toolset `{ours}`; remove it, or {_OTHER_WAYS}")
    return mapped


def _instances(name: str, config: Json, remarks: Remarks) -> dict[str, Json]:
    shared = {key: value for key, value in config.items() if key != "instances"}
    if not (listed := config.get("instances")):
        return {re.sub(r"[^\w.-]", "-", str(name)): shared}
    instances = {}
    for at, own in enumerate(listed if isinstance(listed, list) else [None]):
        if not isinstance(own, dict) or "name" not in own or f"{name}-{own['name']}" in instances:
            remarks.at("instances", at).refuse("needs a `name` of its own")
            continue
        # Credentials are inherited as a whole or not at all.
        inherited = {key: shared[key] for key in shared if not (key in _CREDENTIALS and own.keys() & _CREDENTIALS)}
        instances[f"{name}-{own['name']}"] = inherited | {key: own[key] for key in own if key != "name"}
    return instances


def refuse_unverified(verifies: object, url: object, remarks: Remarks) -> None:
    if str(verifies).lower() == "false" and not str(url).startswith("http://"):
        remarks.refuse("Inquest always verifies certificates; remove it, and give yours as `ca_file`")


def _take(config: Json, *spellings: str) -> object:
    found = [config.pop(key, None) for key in spellings]
    return next((value for value in found if value is not None), None)


def _server(url_key: str, config: Json, remarks: Remarks) -> Json:
    if not (url := _take(config, url_key, "url")):
        remarks.at(url_key).refuse("is required, as Inquest does not look for the server")
    refuse_unverified(_take(config, "verify_ssl", "prometheus_ssl_enabled"), url, remarks.at("verify_ssl"))
    return {"url": url, "headers": _take(config, "additional_headers", "headers")}


def _loki(config: Json, remarks: Remarks) -> Json:
    settings = _server("api_url", config, remarks)
    if source := _take(config, "grafana_datasource_uid"):
        settings["url"] = f"{str(settings['url']).rstrip('/')}/api/datasources/proxy/uid/{source}"
    return settings | {
        "token": _take(config, "api_key"),
        **{key: _take(config, key) for key in ("username", "password")},
    }


def _shell(config: Json, remarks: Remarks) -> Json:
    if _take(config, "allow"):
        remarks.at("allow").ignore("these commands ask for approval. List them under the shell's `read_commands`.")
    if _take(config, "deny"):
        remarks.at("deny").refuse("write a `deny` rule for the tool `shell` instead, with a pattern for `command`")
    listed = _take(config, "builtin_allowlist")
    if listed == "none":
        remarks.at("builtin_allowlist").refuse("write an `ask` rule for the tool `shell` instead")
    # Only HolmesGPT's longer list reads files.
    return {} if listed == "extended" else {"readable_paths": []}


def _web(config: Json, remarks: Remarks) -> Json:
    hosts = _take(config, "allowed_hosts")
    config.pop("block_internal_ips", None)
    if not hosts or not isinstance(hosts, list):
        remarks.at("allowed_hosts").refuse("is required, as Inquest's toolset `web` fetches only from listed hosts")
        return {}
    is_name = re.compile(r"[\w.-]*[A-Za-z]").fullmatch
    return {"allowed_hosts": [*hosts, *(f"*.{host}" for host in hosts if is_name(str(host)))]}


def _postgres(config: Json, remarks: Remarks) -> Json:
    url = str(_take(config, "connection_url"))
    if not _POSTGRES.match(url) and not url.startswith("{{"):
        remarks.at("connection_url").refuse("must be a postgresql:// URL; for another database, use an MCP server")
    if _take(config, "read_only") is False:
        remarks.at("read_only").refuse("use `type: postgres`, whose writes need a `write_url` and are planned")
    if _take(config, "verify_ssl") is not None:
        remarks.at("verify_ssl").ignore("the URL's `sslmode` decides.")
    return {"url": _POSTGRES.sub("postgresql://", url, 1), "max_rows": _take(config, "max_rows")}


_MAPPERS: dict[object, tuple[str, Callable[[Json, Remarks], Json]]] = {
    **dict.fromkeys(_KUBERNETES, ("kubernetes", lambda config, remarks: {"read_only": True})),
    "prometheus/metrics": ("prometheus", lambda config, remarks: _server("prometheus_url", config, remarks)),
    "grafana/loki": ("loki", _loki),
    "bash": ("shell", _shell),
    "internet": ("web", _web),
    "database": ("postgres", _postgres),
}
