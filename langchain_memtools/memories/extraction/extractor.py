"""What an extractor is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from langchain_memtools.memories.model import Memory


@dataclass(frozen=True, slots=True)
class Utterance:
    """A message as an extractor sees it: with secrets masked, and without what has been forgotten."""

    role: Literal["user", "assistant"]
    text: str
    at: datetime
    """In the user's time zone, if that is known."""
    label: str | None = None
    """What a fact cites. Only the user's new messages have one; the others are there to explain them."""
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Fact:
    """Something to remember. It is dropped unless its `evidence` has the label of an utterance."""

    text: str
    evidence: Sequence[str]
    kind: str | None = None
    topics: Sequence[str] = ()
    replaces: str | None = None
    """The id of a known memory that this corrects."""
    same_as: str | None = None
    """The id of a known memory that says the same, which then only gains a source."""


Extractor: TypeAlias = Callable[[list[Utterance], list[Memory]], Iterable[Fact] | Awaitable[Iterable[Fact]]]
"""A function, sync or async, from a stretch of conversation and the related known memories to the facts in it."""
