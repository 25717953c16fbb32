"""What an import did, or in a dry run would do."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

Progress: TypeAlias = Callable[[int, int | None], None]
"""Gets how much is done, and the total if that is known."""


def no_progress(done: int, total: int | None) -> None:
    pass


class Note(NamedTuple):
    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


@dataclass
class Report:
    dry_run: bool = False
    added: Counter[str] = field(default_factory=Counter)
    """By kind, such as "memories" or "messages"."""
    updated: Counter[str] = field(default_factory=Counter)
    unchanged: Counter[str] = field(default_factory=Counter)
    kept: list[Note] = field(default_factory=list)
    """Where the store has something newer or different, which was left as it is."""
    unreadable: list[Note] = field(default_factory=list)
    """Each row or line that could not be imported."""

    def include(self, other: "Report") -> None:
        self.added += other.added
        self.updated += other.updated
        self.unchanged += other.unchanged
        self.kept += other.kept
        self.unreadable += other.unreadable

    def to_dict(self) -> dict[str, Any]:
        counts = {name: dict(+getattr(self, name)) for name in ("added", "updated", "unchanged")}
        notes = {name: [note._asdict() for note in getattr(self, name)] for name in ("kept", "unreadable")}
        return {"dry_run": self.dry_run, **counts, **notes}
