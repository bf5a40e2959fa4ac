"""Programs that report on the machine."""

from collections.abc import Sequence

from app.toolsets.builtin.shell.checks import Check, any_arguments, only_words, reports
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.refusal import NotARead

_NUMBER = r"\d+"
_IP_FLAGS = {"-4", "-6", "-s", "-stats", "-d", "-details", "-o", "-oneline", "-br", "-brief", "-j", "-json", "-p", "-c"}
_IP_OBJECTS = {"a", "addr", "address", "l", "link", "r", "route", "n", "neigh", "neighbor", "neighbour", "rule"}


def _ip(words: Sequence[str], files: Files) -> None:
    # It takes any prefix of a verb, and to `ip link`, `s` means set.
    rest = list(words)
    while rest and rest[0] in _IP_FLAGS:
        del rest[0]
    if not rest or rest[0] not in _IP_OBJECTS or rest[1:2] not in ([], ["show"], ["list"], ["ls"], ["get"]):
        raise NotARead("only show, list and get of addresses, links, routes, rules and neighbours are reads")


def _only_after(flag: str) -> Check:
    def check(words: Sequence[str], files: Files) -> None:
        if list(words[:1]) != [flag] or any(word.startswith("-") for word in words[1:]):
            raise NotARead(f"it is a read only with {flag} and no other flag")

    return check


PROGRAMS: dict[str, Check] = {
    **dict.fromkeys(["uname", "arch", "whoami", "id", "groups", "nproc", "uptime", "free"], any_arguments),
    "command": _only_after("-v"),
    # An operand that is not a +FORMAT sets the clock.
    "date": reports("-uR -dr= -I? --utc --universal --date= --iso-8601? --rfc-3339= --rfc-email", r"\+.*"),
    "dmesg": reports(
        "-TtkuxHePrdw -lf= -L? --ctime --notime --kernel --decode --human --reltime --nopager --level= --facility= "
        "--since= --until= --time-format= --color? --follow",
        at_most=0,
    ),
    "dpkg": _only_after("-l"),
    "findmnt": reports("-AbDJlnrR -otTS= --df --json --list --noheadings --real --output= --types= --target="),
    "getconf": reports("-a"),
    "hostname": reports("-aAdfiIs --fqdn --long --short --domain --ip-address --all-ip-addresses", at_most=0),
    "hostnamectl": reports("--static --no-pager", "status", 1),
    "ifconfig": reports("-as", at_most=1),
    "iostat": reports("-cdhkmNtxyz", r"\w+"),
    "ip": _ip,
    "last": reports("-# -aFiRwx -nst=", r"[\w.-]+"),
    "lsb_release": reports("-acdirs", at_most=0),
    "lsblk": reports("-abdfJlmnpPrStO -oe= --all --bytes --fs --json --list --noheadings --paths --output="),
    "lscpu": reports("-J -ep? --json --extended?", at_most=0),
    "lsmem": reports("-abJ", at_most=0),
    "lsmod": reports(at_most=0),
    # Of its `+` options, some write a cache or repeat for ever. A host after `@` would be looked up.
    "lsof": only_words(r"-[abnPlRtUw46]*([cdipu][\w,.:/-]*|s\w+:\w+)?|\+L1?|\+[dD]|[^-+@][^@]*"),
    "mount": reports("-l -t=", at_most=0),
    "mpstat": reports("-Au -PI=", _NUMBER),
    "netstat": reports("-46aeginloprstuvwxW --all --listening --numeric --program --route --tcp --udp", at_most=0),
    "pgrep": reports("-acfilnovwx -dgGPstuU= --list-full --list-name --count --full --exact --newest --oldest"),
    "pidof": reports("-sx"),
    "pidstat": reports("-dhlrstuvw -pC=", _NUMBER),
    "pstree": reports("-aAcglnpstTuU"),
    # A host's name in a filter would be looked up.
    "ss": reports(
        "-nraloempTis460tuwxHO -fA= --numeric --all --listening --options --extended --memory --processes --info "
        "--summary --ipv4 --ipv6 --tcp --udp --unix --no-header",
        r"(?!.*(\.[A-Za-z]|[A-Za-z]\.)).*",
    ),
    "swapon": reports("-s --show? --summary", at_most=0),
    "sysctl": reports("-aenN --all --values --names", r"\w+(\.[\w-]+)*"),
    "timedatectl": reports("--no-pager", "status|show|timesync-status", 1),
    "top": reports("-bcHiS1 -dnopuUEe= -w?", _NUMBER),
    "type": reports("-apt"),
    "ulimit": reports("-HSacdflmnstuv", at_most=0),
    "vmstat": reports("-adDfmnstw -Sp= --active --disk --stats --timestamp --wide --unit=", _NUMBER),
    "w": reports("-fhisu"),
    "which": reports("-a"),
    "who": reports("-abHqru", "am|i"),
}
