"""What `port` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any


def printable(text: str) -> str:
    """Text on one line, with nothing that a terminal or an editor would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@dataclass(frozen=True)
class NodeNote:
    """One line of a report, about one node."""

    node: str
    text: str

    def __str__(self) -> str:
        return f"{self.node}: {self.text}"


@dataclass
class PortReport:
    ported: list[NodeNote] = field(default_factory=list)
    bridged: list[NodeNote] = field(default_factory=list)
    """The tools that still run in n8n."""
    todo: list[NodeNote] = field(default_factory=list)
    """The functions left to fill in. Each raises `NotImplementedError` until then."""
    hazards: list[NodeNote] = field(default_factory=list)
    ignored: list[NodeNote] = field(default_factory=list)
    """Those of the hazards that are a setting which the program does not follow."""
    not_ported: list[str] = field(default_factory=list)
    """The nodes around the agents: triggers, branches, replies."""
    item_fields: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    """Each environment variable that the program reads, and what it holds."""
    packages: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> str:
        """The report's first line."""
        counts = [
            _counted(len(self.todo), "function", " to fill in"),
            _counted(len(self.not_ported), "node", " dropped"),
            _counted(len(self.ignored), "setting", " ignored"),
            _counted(len(self.hazards) - len(self.ignored), "hazard"),
            *([_counted(len(self.bridged), "tool", " on the bridge")] if self.bridged else []),
        ]
        return ", ".join(counts) + "."

    def sections(self) -> dict[str, list[str]]:
        """The report's lines under their headings. Only "Left to do" is there when empty."""
        sections = {
            "Ported": list(map(str, self.ported)),
            "Left in n8n, on the bridge": list(map(str, self.bridged)),
            "Left to do": list(map(str, self.todo)) or ["Nothing to fill in."],
            "Hazards": [str(note) for note in self.hazards if note not in self.ignored],
            "Settings ignored": list(map(str, self.ignored)),
            "Not ported (outside the agents)": self.not_ported,
            "Fields read from the item": self.item_fields,
            "Environment variables": [f"{name}: {holds}" for name, holds in self.environment.items()],
            "Packages to install": self.packages,
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    def __str__(self) -> str:
        sections = ("\n  - ".join([heading, *lines]) for heading, lines in self.sections().items())
        return "\n\n".join([self.summary(), *sections])


def _counted(count: int, noun: str, rest: str = "") -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}{rest}"


@dataclass(frozen=True)
class Ported:
    """A Python program and the report on it. `str()` gives the program."""

    code: str = field(repr=False)
    report: PortReport
    workflow: dict[str, Any] | None = field(default=None, repr=False)
    """With `bridge=True`, the copy of the workflow to import into n8n."""

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code, **self.report.to_dict(), **({"workflow": self.workflow} if self.workflow else {})}

    def __str__(self) -> str:
        return self.code
