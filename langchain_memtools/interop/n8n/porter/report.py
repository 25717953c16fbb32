"""What `port` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any


def printable(text: str) -> str:
    """Text on one line, with nothing that a terminal or an editor would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Note:
    """One line of a report, about one node."""

    node: str
    text: str

    def __str__(self) -> str:
        return f"{self.node}: {self.text}"


@dataclass
class Report:
    ported: list[Note] = field(default_factory=list)
    todo: list[Note] = field(default_factory=list)
    """The functions left to fill in. Each raises `NotImplementedError` until then."""
    hazards: list[Note] = field(default_factory=list)
    not_ported: list[str] = field(default_factory=list)
    """The nodes around the agents: triggers, branches, replies."""
    item_fields: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    """Each environment variable that the program reads, and what it holds."""
    packages: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def sections(self) -> dict[str, list[str]]:
        """The report's lines under their headings. Only "Left to do" is there when empty."""
        sections = {
            "Ported": list(map(str, self.ported)),
            "Left to do": list(map(str, self.todo)) or ["Nothing to fill in."],
            "Hazards": list(map(str, self.hazards)),
            "Not ported (outside the agents)": self.not_ported,
            "Fields read from the item": self.item_fields,
            "Environment variables": [f"{name}: {holds}" for name, holds in self.environment.items()],
            "Packages to install": self.packages,
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    def __str__(self) -> str:
        return "\n\n".join("\n  - ".join([heading, *lines]) for heading, lines in self.sections().items())


@dataclass(frozen=True)
class Ported:
    """A Python program and the report on it. `str()` gives the program."""

    code: str = field(repr=False)
    report: Report

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code, **self.report.to_dict()}

    def __str__(self) -> str:
        return self.code
