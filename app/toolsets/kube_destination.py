"""Which cluster kubectl or helm would reach, read from local files alone, so that an approval is bound to it."""

import asyncio
import hashlib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from pathlib import Path
from string import Template

import orjson
import yaml

from app.domain.json_types import Json
from app.tools.tool import PlanFailed
from app.toolsets.process import minimal_environment

_CLIENT = re.compile(r"(?<![\w.-])(?:kubectl|helm)(?![\w/-]|\.\w)")
_NAMED_KUBECONFIG = re.compile(r"""(?:--kubeconfig[= ]\s*|\bKUBECONFIG=)((?:"[^"]*"|'[^']*'|[^\s;&|)"'])+)""")
# After any of these, a command's own words no longer tell which context it uses.
_INDIRECT = re.compile(r"[$`]|KUBECONFIG=|HELM_KUBE|use-context|\bxargs\b|\bcd\b")
_CHANGED_DIRECTORY = re.compile(r"\b(?:cd|pushd)\s")
_OPERATORS = ";&|()\n"
_ADDRESS_KEYS = ("server", "proxy-url", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data")
_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_MAX_FILE_BYTES = 10_000_000


class _Unreadable(Exception):
    """A kubeconfig cannot be found out, read or understood."""


async def script_pins(script: str, env: Mapping[str, str], cwd: Path | None, *, strict: bool = False) -> Json:
    """Empty unless the script uses kubectl or helm. `env` adds to the minimal environment.

    A kubeconfig that cannot be read is pinned as such. With `strict` it raises `PlanFailed`.
    """
    if not _CLIENT.search(script):
        return {}
    return await asyncio.to_thread(_pins, script, minimal_environment() | dict(env), cwd or Path.cwd(), strict)


async def server_pins(argv: Sequence[str], env: Mapping[str, str], cwd: Path | None) -> Json:
    """Empty unless the program is given a kubeconfig, or is plainly one for Kubernetes. It may use any context."""
    line = shlex.join(argv)
    if "KUBECONFIG" not in env and not re.search(r"kube|k8s|\bhelm\b", line, re.IGNORECASE):
        return {}
    return await asyncio.to_thread(_pins, line, minimal_environment() | dict(env), cwd or Path.cwd(), False)


def address_of(cluster: Json) -> Json:
    """What tells a kubeconfig's cluster from another."""
    return {key: cluster[key] for key in _ADDRESS_KEYS if cluster.get(key)}


def in_cluster_address(env: Mapping[str, str]) -> Json:
    """Where a pod's service account leads, which is used when no kubeconfig says otherwise."""
    if "KUBERNETES_SERVICE_HOST" not in env:
        return {}
    server = f"https://{env['KUBERNETES_SERVICE_HOST']}:{env.get('KUBERNETES_SERVICE_PORT', '443')}"
    return {"server": server, **{name: _file_digest(_SERVICE_ACCOUNT / name) for name in ("ca.crt", "namespace")}}


def digest(value: object) -> str:
    options = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS
    return hashlib.sha256(orjson.dumps(value, default=str, option=options)).hexdigest()[:32]


def _pins(script: str, env: Mapping[str, str], cwd: Path, strict: bool) -> Json:
    default = env.get("KUBECONFIG") or "~/.kube/config"
    uses = _plain_uses(script, env, default)
    if uses is None:
        named = (re.sub("[\"']", "", path) for path in _NAMED_KUBECONFIG.findall(script))
        uses = [(paths, None) for paths in (default, *named)]
    found: list[object] = []
    for paths, context in dict.fromkeys(uses):
        try:
            files = _files(paths, env, None if _CHANGED_DIRECTORY.search(script) and paths != default else cwd)
            found.append(_contexts(files, context) or in_cluster_address(env))
        except _Unreadable as error:
            if strict:
                raise PlanFailed(f"Which cluster this command would reach is not known, as {error}.") from None
            found.append("unreadable")
    return {"cluster": digest(found)}


def _plain_uses(script: str, env: Mapping[str, str], default: str) -> list[tuple[str, str | None]] | None:
    """The kubeconfig and context of each use, with "" for the current one. None unless each is a plain command."""
    if _INDIRECT.search(script):
        return None
    try:
        commands = [words for words in _commands(script) if Path(words[0]).name in ("kubectl", "helm")]
    except ValueError:
        return None
    if not commands or len(commands) != len(_CLIENT.findall(script)):
        return None
    uses: list[tuple[str, str | None]] = []
    for words in commands:
        helm_context = _flag(words, "--kube-context") or env.get("HELM_KUBECONTEXT", "")
        context = helm_context if words[0].endswith("helm") else _flag(words, "--context")
        # `--cluster` replaces a context's own cluster by any other.
        uses.append((_flag(words, "--kubeconfig") or default, None if _flag(words, "--cluster") else context))
    return uses


def _commands(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    for is_operator, words in groupby(lexer, lambda word: bool(word) and not word.strip(_OPERATORS)):
        if not is_operator:
            yield list(words)


def _flag(words: list[str], name: str) -> str:
    own = list(takewhile(lambda word: word != "--" and not word.startswith("#"), words))
    values = [
        following if word == name else word.removeprefix(f"{name}=")
        for word, following in zip(own, [*own[1:], ""], strict=False)
        if word.partition("=")[0] == name
    ]
    return values[-1] if values else ""


def _files(paths: str, env: Mapping[str, str], cwd: Path | None) -> Iterator[Path]:
    """`cwd` is None where the script leaves its working directory."""
    for path in filter(None, Template(paths).safe_substitute(env).split(":")):
        expanded = Path(re.sub(r"\A~(?=/)", lambda _: env.get("HOME", "."), path))
        if re.search(r"[$`*?]|\A[~<]", str(expanded)) or not (cwd or expanded.is_absolute()):
            raise _Unreadable(f"the kubeconfig {path} is only known once it runs. Give its absolute path")
        yield cwd / expanded if cwd else expanded


def _contexts(files: Iterator[Path], wanted: str | None) -> Json:
    """Where the wanted context leads, or with None where all do. As in kubectl, the first file to set a name wins."""
    current = ""
    clusters: Json = {}
    contexts: Json = {}
    for file in files:
        try:
            config = _read(file)
            current = current or config.get("current-context") or ""
            for entry in config.get("clusters") or ():
                authority = entry["cluster"].get("certificate-authority")
                trusted = authority and _file_digest(file.parent / authority)
                clusters.setdefault(entry["name"], [address_of(entry["cluster"]), trusted])
            for entry in config.get("contexts") or ():
                contexts.setdefault(entry["name"], (entry["context"].get("cluster"), entry["context"].get("namespace")))
        except (OSError, ValueError, RecursionError, yaml.YAMLError, AttributeError, KeyError, TypeError):
            # The parser's own message would quote the file.
            raise _Unreadable(f"{file} cannot be read as a kubeconfig") from None
    if wanted is None:
        return {"current": current, "contexts": contexts, "clusters": clusters} if contexts or clusters else {}
    name = wanted or current
    if name not in contexts:
        return {}
    cluster, namespace = contexts[name]
    return {"context": name, "cluster": clusters.get(cluster), "namespace": namespace}


def _read(file: Path) -> Json:
    if not file.exists() or file == Path("/dev/null"):
        return {}
    if not file.is_file() or file.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError
    return yaml.safe_load(file.read_bytes()) or {}


def _file_digest(file: Path) -> str | None:
    try:
        is_small = file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES
        return hashlib.sha256(file.read_bytes()).hexdigest() if is_small else None
    except OSError:
        return None
