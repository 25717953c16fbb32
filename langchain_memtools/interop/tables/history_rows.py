"""A conversation as another program keeps it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage


class HistoryRow(NamedTuple):
    message: str | bytes | BaseMessage
    """Text is JSON."""
    id: int | str | None = None
    at: float | None = None


class History(NamedTuple):
    session_id: str
    rows: list[HistoryRow]
    """Oldest first."""
    ttl: float | None = None
    runs: Sequence[Mapping[str, Any]] = ()
    """The metadata of the runs that wrote it, which may name its user."""
    problem: str | None = None
    """Why it cannot be imported."""


class Histories(NamedTuple):
    total: int
    each: Iterator[History]
    have_runs: bool = False
