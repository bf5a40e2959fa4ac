"""Reads the patch or the manifest that a call brings."""

from typing import Any

from app.config.yamlfile import read_documents
from app.domain.errors import StartupError
from app.domain.json_types import Json
from app.redaction.redactor import REDACTED
from app.tools.tool import InvalidArguments
from app.toolsets.builtin.kubernetes.writes.hiding import HIDDEN

# `copy` and `move` could carry a secret to a field that is shown.
_OPERATIONS = ("add", "remove", "replace", "test")
# A manifest that was copied from the cluster has these.
_SET_BY_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")


def patch_in(arguments: Json) -> Any:
    patch = _document(arguments, "patch")
    if arguments.get("type") != "json":
        if not isinstance(patch, dict) or not isinstance(patch.get("metadata", {}), dict):
            raise InvalidArguments("patch must be a part of the object. For a list of operations, give type json")
    elif not isinstance(patch, list) or not all(
        isinstance(step, dict) and step.get("op") in _OPERATIONS and str(step.get("path")).startswith("/")
        for step in patch
    ):
        raise InvalidArguments(f"a json patch is a list of operations, each with a path: {', '.join(_OPERATIONS)}")
    return patch


def manifest_in(arguments: Json) -> Json:
    manifest = _document(arguments, "manifest")
    # kubectl takes whatever has `items` for a list, and applies each of them.
    if not isinstance(manifest, dict) or "items" in manifest:
        raise InvalidArguments("manifest must be one object, not a list. Apply each in a call of its own")
    metadata = manifest.get("metadata")
    if not isinstance(metadata, dict) or not all(
        isinstance(part, str) for part in (manifest.get("apiVersion"), manifest.get("kind"), metadata.get("name"))
    ):
        raise InvalidArguments("manifest needs apiVersion, kind and metadata.name")
    if (metadata.get("namespace") or arguments.get("namespace")) != arguments.get("namespace"):
        raise InvalidArguments(f"the manifest is for the namespace {metadata['namespace']}: give the same as namespace")
    manifest.pop("status", None)
    return manifest | {"metadata": {key: part for key, part in metadata.items() if key not in _SET_BY_SERVER}}


def _document(arguments: Json, key: str) -> Any:
    if REDACTED in arguments[key] or HIDDEN in arguments[key]:
        raise InvalidArguments(f"{key} holds a value that was hidden from you, and would overwrite it. Leave it out")
    try:
        documents = read_documents(arguments[key].encode(errors="replace"), key)
    except StartupError as error:
        raise InvalidArguments(str(error)) from None
    if len(documents) != 1:
        raise InvalidArguments(f"{key} must be one document, not {len(documents)}")
    return documents[0]
