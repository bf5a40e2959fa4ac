"""An object as the model sees it: without its duplicate in an annotation, and without a Secret's values."""

from base64 import b64decode

import orjson
import yaml

from app.domain.json_types import Json
from app.redaction.redactor import without_credentials
from app.tools.tool import Outcome
from app.toolsets.builtin.kubernetes.paths import NoSuchPart, part_at

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def show_manifest(printed: str, path: str) -> Outcome:
    try:
        manifest = orjson.loads(printed)
    except orjson.JSONDecodeError:
        return Outcome("failure", "kubectl did not print one whole JSON object.")
    manifest["metadata"].get("annotations", {}).pop(_LAST_APPLIED, None)
    if manifest["kind"] == "Secret":
        _hide_values(manifest)
    try:
        part = part_at(without_credentials(manifest), path)
    except NoSuchPart as error:
        return Outcome("failure", str(error))
    if not isinstance(part, dict | list):
        return Outcome("success", part if isinstance(part, str) else orjson.dumps(part).decode())
    return Outcome("success", yaml.safe_dump(part, sort_keys=False, allow_unicode=True, width=1_000))


def _hide_values(secret: Json) -> None:
    secret["data"] = {key: f"({len(b64decode(value or ''))} bytes)" for key, value in secret.get("data", {}).items()}
    # Deployment tools keep copies of the data in annotations of their own.
    if annotations := secret["metadata"].get("annotations"):
        secret["metadata"]["annotations"] = dict.fromkeys(annotations, "(hidden)")
