"""What a translation has to say about one file."""

from dataclasses import dataclass, field

from app.config.env import Place
from app.config.faults import Fault


@dataclass(frozen=True)
class Remarks:
    """Collects refusals and notices about one place in the file, and the places below it."""

    place: Place = ()
    faults: list[Fault] = field(default_factory=list)
    notices: list[Fault] = field(default_factory=list)

    def at(self, *steps: str | int) -> "Remarks":
        return Remarks((*self.place, *steps), self.faults, self.notices)

    def refuse(self, advice: str) -> None:
        self.faults.append(Fault(self.place, advice))

    def ignore(self, why: str) -> None:
        self.notices.append(Fault(self.place, f"is ignored: {why}"))
