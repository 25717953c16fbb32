"""Memories as callers see them, and as they are stored."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NotRequired, TypedDict

from langchain_memtools.checks import from_json, from_key, to_datetime
from langchain_memtools.storage.contract import Record

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

DEFAULT_COLLECTION = "knowledge"
DEFAULT_KIND = "semantic"


@dataclass(frozen=True, slots=True)
class Memory:
    id: str
    text: str
    collection: str
    metadata: dict[str, Any]
    topics: list[str]
    kind: str
    session_id: str | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    version: int = 1
    sources: "list[Source] | None" = field(default=None, compare=False)
    """Filled in when asked for with `include_sources=True`."""

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        values = {name: getattr(self, name) for name in self.__slots__ if name != "sources"}
        plain = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()}
        return plain if self.sources is None else plain | {"sources": [source.to_dict() for source in self.sources]}


@dataclass(frozen=True, slots=True)
class Hit:
    memory: Memory
    score: float
    """The rank score, which blends meaning and keywords. It orders one result and means nothing outside it."""
    similarity: float | None
    """What thresholds compare. None in a store without embeddings."""


@dataclass(frozen=True, slots=True)
class Source:
    kind: Literal["session", "document"]
    captured_at: datetime
    session_id: str | None = None
    document_id: str | None = None
    message_ids: list[str] = field(default_factory=list)
    messages: "list[BaseMessage]" = field(default_factory=list)
    """Those of the cited messages that still exist."""
    said_at: datetime | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "session_id": self.session_id,
            "document_id": self.document_id,
            "message_ids": self.message_ids,
            "messages": [{"type": message.type, "text": str(message.text)} for message in self.messages],
            "said_at": self.said_at and self.said_at.isoformat(),
            "captured_at": self.captured_at.isoformat(),
        }


class SimilarUpdate(NamedTuple):
    updated: bool
    match: Hit | None
    """The closest memory, updated if it was close enough."""

    def __bool__(self) -> bool:
        return self.updated


class StoredSource(TypedDict):
    captured_at: float
    document: NotRequired[str]
    session: NotRequired[str]
    epoch: NotRequired[str]
    seqs: NotRequired[list[int]]
    message_ids: NotRequired[list[str]]
    digests: NotRequired[list[str]]  # of the messages' texts, to tell when one has been rewritten
    turn_id: NotRequired[str]  # of the turn in which a tool saved it
    said_at: NotRequired[float]


class Body(TypedDict):
    """A stored memory or earlier version. Fields at their defaults are left out."""

    text: str
    created_at: float
    updated_at: NotRequired[float]
    metadata: NotRequired[dict[str, Any]]
    topics: NotRequired[list[str]]
    kind: NotRequired[str]
    session_id: NotRequired[str]
    version: NotRequired[int]
    sources: NotRequired[list[StoredSource]]
    drawn: NotRequired[int]  # the text rests only on this many of the newest sources


def body_of(record: Record) -> Body:
    body: Body = from_json(record.body)
    return body


def aside_states(record: Record) -> list[Body]:
    """The states of a memory that belong to other branches."""
    states: list[Body] = from_json(record.body)
    return states


def changed_at(body: Body) -> float:
    return body.get("updated_at", body["created_at"])


def build_memory(collection: str, id: str, body: Body, expires_at: float | None) -> Memory:
    created_at = to_datetime(body["created_at"])
    return Memory(
        from_key(id),
        body["text"],
        from_key(collection),
        body.get("metadata") or {},
        body.get("topics") or [],
        body.get("kind", DEFAULT_KIND),
        body.get("session_id"),
        created_at,
        to_datetime(body["updated_at"]) if "updated_at" in body else created_at,
        None if expires_at is None else to_datetime(expires_at),
        body.get("version", 1),
    )


def memory_of(record: Record) -> Memory:
    return build_memory(record.collection, record.id, body_of(record), record.expires_at)
