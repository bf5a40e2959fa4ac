"""systemd's clients."""

import re
from collections.abc import Sequence

from app.toolsets.builtin.shell.checks import Check, reports, require_operands
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Flags
from app.toolsets.builtin.shell.refusal import NotARead

_SYSTEMCTL = Flags(
    "-alqr -tpPno= --all --full --quiet --failed --user --system --no-pager --no-legend --plain --reverse --value "
    "--before --after --type= --state= --property= --lines= --output="
)
_READING_VERBS = (
    "status|show|is-(active|enabled|failed|system-running)|get-default"
    "|list-(units|unit-files|timers|sockets|jobs|dependencies)"
)
_PLAIN_PROPERTIES = re.compile(r"(?!.*(environment|credential))\w[\w,]*", re.IGNORECASE)


def _systemctl(words: Sequence[str], files: Files) -> None:
    arguments = _SYSTEMCTL.parse(words)
    verb = arguments.operands[:1]
    require_operands(verb, _READING_VERBS)
    properties = arguments.values("-p", "-P", "--property")
    if verb == ["show"] and not (properties and all(map(_PLAIN_PROPERTIES.fullmatch, properties))):
        raise NotARead("show prints a unit's environment, unless -p names other properties")


def _service(words: Sequence[str], files: Files) -> None:
    if not re.fullmatch(r"\w[\w.@-]* status|--status-all", " ".join(words)):
        raise NotARead("only `service NAME status` is a read")


PROGRAMS: dict[str, Check] = {
    "journalctl": reports(
        "-# -kmrxafqelN -SUcutpgoF= -bn? --system --user --merge --since= --until= --cursor= --after-cursor= --boot? "
        "--unit= --user-unit= --identifier= --priority= --facility= --grep= --case-sensitive? --dmesg --output= "
        "--output-fields= --lines? --reverse --show-cursor --utc --catalog --no-hostname --no-full --full --all "
        "--follow --no-tail --quiet --no-pager --pager-end --fields --field= --list-boots --disk-usage"
    ),
    "service": _service,
    "systemctl": _systemctl,
}
