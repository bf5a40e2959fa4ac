"""The programs that can be reads, each with the check of its arguments."""

from app.toolsets.builtin.shell.checks import Check
from app.toolsets.builtin.shell.programs import containers, folders, host, kubectl, languages, services, text
from app.toolsets.builtin.shell.programs.ps import check_ps

PROGRAMS: dict[str, Check] = {
    **containers.PROGRAMS,
    **folders.PROGRAMS,
    **host.PROGRAMS,
    **languages.PROGRAMS,
    **services.PROGRAMS,
    **text.PROGRAMS,
    "kubectl": kubectl.check_kubectl,
    "ps": check_ps,
}
