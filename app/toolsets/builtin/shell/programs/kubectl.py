"""kubectl's reading verbs. Flags that choose another server or identity, or that name a file, are not listed."""

import re
from collections.abc import Sequence

from app.toolsets.builtin.shell.checks import Check, require_operands, subcommands
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Arguments, Flags
from app.toolsets.builtin.shell.refusal import NotARead

# Before the verb, kubectl assumes that a flag takes a value: `kubectl -A get delete pod x` deletes.
_BEFORE_VERB = "-nol= --namespace= --context= --request-timeout= --output= --selector="
_COMMON = (
    f"{_BEFORE_VERB} -Ah --all-namespaces --field-selector= --no-headers --sort-by= --chunk-size= --template= "
    "--show-managed-fields --allow-missing-template-keys"
)
# The formats that end in -file, and `templatefile`, print a local file.
_OUTPUT = re.compile(
    r"=?(wide|name|json|k?yaml|plaintext|(jsonpath|jsonpath-as-json|go-template|template|custom-columns)(=.*)?)",
    re.DOTALL,
)
_RESOURCE = r"[A-Za-z][\w.-]*"
_HEALTH_PATH = r"/(healthz|livez|readyz|version|metrics)(/[a-z-]+)?(\?verbose)?"


def _parse(flags: Flags, words: Sequence[str]) -> Arguments:
    arguments = flags.parse(words)
    for output in arguments.values("-o", "--output"):
        if not _OUTPUT.fullmatch(output):
            raise NotARead(f"the output format {output!r} is not known to be harmless")
    return arguments


def _verb(listing: str = "", at_most: int | None = None) -> Check:
    flags = Flags(f"{_COMMON} {listing}")

    def check(words: Sequence[str], files: Files) -> None:
        require_operands(_parse(flags, words).operands, ".*", at_most)

    return check


def _verb_on_objects(listing: str) -> Check:
    """For a verb that takes `TYPE[,TYPE] [NAME...]` or `TYPE/NAME...`, and can print or probe what it finds."""
    flags = Flags(f"{_COMMON} {listing}")

    def check(words: Sequence[str], files: Files) -> None:
        arguments = _parse(flags, words)
        require_operands(arguments.values("--raw"), _HEALTH_PATH)
        require_operands(arguments.values("--subresource"), "status|scale")
        operands = arguments.operands
        types = [operand.partition("/")[0] for operand in operands[:1] + [o for o in operands if "/" in o]]
        # No trailing comma: kubectl would join the next operand to the list.
        require_operands(types, f"{_RESOURCE}(,{_RESOURCE})*")
        for resource in ",".join(types).lower().split(","):
            if resource.partition(".")[0] in ("secret", "secrets"):
                raise NotARead("it reads Kubernetes secrets")

    return check


def _group(checks: dict[str, Check]) -> Check:
    return subcommands(checks, _BEFORE_VERB)


_LOGS = _verb(
    "-fp -c= --all-containers --all-pods --container= --follow --ignore-errors --limit-bytes= --max-log-requests= "
    "--pod-running-timeout= --prefix --previous --since= --since-time= --tail= --timestamps"
)
_TOP = _verb("--containers --sum --show-capacity --show-swap --use-protocol-buffers")

check_kubectl = _group(
    {
        "": _verb(),
        "api-resources": _verb("--api-group= --cached --categories= --namespaced --verbs="),
        "api-versions": _verb(),
        "auth": _group({"can-i": _verb("-q --list --quiet --subresource="), "whoami": _verb()}),
        "cluster-info": _verb(at_most=0),
        "config": _group(dict.fromkeys(["current-context", "get-contexts", "get-clusters"], _verb())),
        "describe": _verb_on_objects("--show-events"),
        "events": _verb("-w --for= --types= --watch"),
        "explain": _verb("--api-version= --recursive"),
        "get": _verb_on_objects(
            "-w -L= --ignore-not-found --label-columns= --output-watch-events --raw= --server-print --show-kind "
            "--show-labels --subresource= --watch --watch-only"
        ),
        "logs": _LOGS,
        "rollout": _group(dict.fromkeys(["history", "status"], _verb_on_objects("-w --revision= --timeout= --watch"))),
        "top": _group(dict.fromkeys(["pod", "pods", "po", "node", "nodes", "no"], _TOP)),
        "version": _verb("--client --short"),
        "wait": _verb_on_objects("--all --for= --timeout="),
    }
)
