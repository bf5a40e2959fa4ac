"""Translates a whole file. One that is already in Inquest's form comes out as it went in."""

from app.config.holmes.builtins import as_builtins, is_builtin_of_holmes, refuse_unverified
from app.config.holmes.remarks import Remarks
from app.config.holmes.tools import as_toolset
from app.config.toolsets import declares_tools
from app.domain.json_types import Json

_UNDER_MODELS = "put it in an entry of `models`, such as `models: {main: {model: openai/gpt-5.5}}`"
_ADVICE = {
    **dict.fromkeys(("api_key", "api_base", "api_version"), _UNDER_MODELS),
    "model": f"unknown key; did you mean `models`? {_UNDER_MODELS.capitalize()}",
    "modelList": "name it `models`",
    "max_steps": "put it under `limits`",
    "custom_toolsets": "list these files under `include`",
    "custom_runbooks": "list these files under `include`",
    "custom_skill_paths": "list these folders under `skills`",
    "customToolsets": "name it `toolsets`",
    "holmes": "these are Helm values; move their `toolsets` and `mcp_servers` to the top of the file",
}


def translate(data: Json) -> tuple[Json, Remarks]:
    remarks = Remarks()
    for key in filter(_ADVICE.__contains__, data):
        remarks.at(key).refuse(_ADVICE[key])
    data = dict(data)
    servers = data.get("mcp_servers", {})
    if isinstance(servers, dict):
        servers = {name: _as_server(entry, remarks.at("mcp_servers", name)) for name, entry in servers.items()}
        if isinstance(data.get("toolsets"), dict):
            data["toolsets"] = _as_toolsets(data["toolsets"], servers, remarks.at("toolsets"))
        data |= {"mcp_servers": servers} if servers else {}
    return data, remarks


def _as_toolsets(entries: Json, servers: Json, remarks: Remarks) -> Json:
    """Those that are MCP servers are added to `servers`."""
    toolsets: Json = {}
    for name, entry in entries.items():
        if not isinstance(entry, dict):
            toolsets[name] = entry
        elif entry.get("type") == "mcp" and name not in servers:
            servers[name] = _as_server(entry, remarks.at(name))
        elif declares_tools(entry):
            toolsets[name] = as_toolset(entry, remarks.at(name))
        elif not is_builtin_of_holmes(name, entry):
            toolsets[name] = entry
        else:
            for ours, settings in as_builtins(name, entries, remarks.at(name)).items():
                if (ours != name and ours in entries) or toolsets.setdefault(ours, settings) != settings:
                    remarks.at(name).refuse(f"it stands for `{ours}`, which the file has too; keep one of them")
    return toolsets


def _as_server(entry: object, remarks: Remarks) -> object:
    if not isinstance(entry, dict):
        return entry
    entry = {key: value for key, value in entry.items() if key != "name" and (key, value) != ("type", "mcp")}
    if not isinstance(entry.get("config"), dict):
        return entry
    config = {key: value for key, value in entry["config"].items() if value is not None}
    config.pop("health_check_tool", None)
    verifies, oauth, extra = (config.pop(key, None) for key in ("verify_ssl", "oauth", "extra_headers"))
    remarks = remarks.at("config") if entry.get("enabled") is not False else Remarks()
    refuse_unverified(verifies, config.get("url", entry.get("url")), remarks.at("verify_ssl"))
    if isinstance(oauth, dict) and oauth.keys() & {"issuer", "grant"}:
        # HolmesGPT's has neither key.
        config["oauth"] = oauth
    elif oauth:
        remarks.at("oauth").refuse(
            "a sign-in in a browser is for stored toolsets. Here, give `issuer`, `client_id` and `client_secret`, "
            "or a token in `headers`"
        )
    if "request_context" in str(extra):
        remarks.at("extra_headers").refuse("a request's headers are never passed on; give a token in `headers`")
    elif isinstance(extra, dict) and isinstance(config.setdefault("headers", {}), dict):
        config["headers"] = config["headers"] | extra
    return entry | {"config": config}
