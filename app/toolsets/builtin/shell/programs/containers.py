"""helm and the container runtimes. `helm get values` and `inspect` are missing because they print secrets."""

from collections.abc import Sequence

from app.toolsets.builtin.shell.checks import Check, reports, subcommands
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Flags
from app.toolsets.builtin.shell.refusal import NotARead

_HELM = "-n= --namespace= --kube-context="
_HELM_TABLE = f"{_HELM} -o= --output="
_HELM_STATUS = Flags(f"{_HELM_TABLE} --revision= --show-desc --show-resources")
_HELM_LIST = reports(
    f"{_HELM_TABLE} -aAdqr -flm= --all --all-namespaces --date --deployed --failed --filter= --max= --no-headers "
    "--offset= --pending --reverse --selector= --short --superseded --uninstalled --uninstalling"
)

_LISTING = reports("-alqs -fn= --all --filter= --format= --last= --latest --no-trunc --quiet --size --digests")
_LOGS = reports("-ft -n= --details --follow --since= --tail= --timestamps --until=")
_CONTAINER_VERBS = {
    "logs": _LOGS,
    "port": reports(),
    "ps": _LISTING,
    "stats": reports("-a --all --format= --no-stream --no-trunc"),
    # Further operands go to ps.
    "top": reports(at_most=1),
}
_LISTS = dict.fromkeys(["ls", "list"], _LISTING)


def _helm_status(words: Sequence[str], files: Files) -> None:
    if set(_HELM_STATUS.parse(words).values("-o", "--output")) - {"table"}:
        raise NotARead("as JSON or YAML, a status holds the release's values and manifests")


PROGRAMS: dict[str, Check] = {
    "crictl": subcommands(
        {
            **dict.fromkeys(["ps", "pods", "images", "stats"], reports("-aq --all --quiet --name= --state= --label=")),
            "logs": reports("-fpt --follow --previous --timestamps --since= --tail="),
            "version": reports(),
        }
    ),
    "docker": subcommands(
        {
            **_CONTAINER_VERBS,
            **dict.fromkeys(["image", "network", "volume"], subcommands(_LISTS)),
            "": reports(),
            "container": subcommands({**_CONTAINER_VERBS, **_LISTS}),
            "images": _LISTING,
            "info": reports(),
            "system": subcommands({"df": reports("-v --verbose"), "info": reports()}),
            "version": reports(),
        }
    ),
    "helm": subcommands(
        {
            **dict.fromkeys(["list", "ls"], _HELM_LIST),
            **dict.fromkeys(["history", "hist"], reports(f"{_HELM_TABLE} --max=")),
            "get": subcommands({"metadata": reports(f"{_HELM_TABLE} --revision=")}, _HELM),
            "repo": subcommands(dict.fromkeys(["list", "ls"], reports(_HELM_TABLE))),
            "search": subcommands({"repo": reports(f"{_HELM_TABLE} -lr --versions --regexp --devel --version=")}),
            "status": _helm_status,
            "version": reports("--short"),
        },
        _HELM,
    ),
}
