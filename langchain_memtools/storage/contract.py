"""What a back end supplies: records, conversations and a job queue, each a few atomic steps.

Bodies, heads and job states are opaque text here. Keys hold no NUL and no lone surrogate. The user "" is nobody:
shared knowledge and anonymous conversations. Times are epoch seconds from the caller's clock. A new method or field
also goes into `encryption/backend.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 2
# In this space a vector's direction is kept to three digits, in half the bytes, and its length is not kept.
HALF_PRECISION = "message"
SURVEYED_TERMS = 31

T = TypeVar("T")
Vector: TypeAlias = NDArray[np.float32]
Revs: TypeAlias = NDArray[np.int64]
Metric: TypeAlias = Literal["cosine", "l2", "inner_product"]
PGVECTOR_OPERATORS: dict[Metric, str] = {"cosine": "<=>", "l2": "<->", "inner_product": "<#>"}


class JobRequest(NamedTuple):
    kind: str
    key: str
    due_at: float


class JobRow(NamedTuple):
    user: str
    kind: str
    key: str
    due_at: float
    version: int
    state: str


class Queue(Protocol):
    """Jobs enter with the write that causes them. Asking again for one raises its version and never delays it."""

    def due(self, kinds: Sequence[str], by: float, limit: int, user: str | None = None) -> list[JobRow]:
        """The jobs of those kinds that are due by then, earliest first."""

    def swap(self, old: JobRow, new: JobRow | None) -> bool:
        """Replaces or deletes a job, if its version and state are still those of `old`."""

    def get(self, user: str, kind: str, key: str) -> JobRow | None: ...

    def clear(self, user: str, kinds: Sequence[str]) -> int:
        """Deletes a user's jobs of those kinds, running or not, and counts them."""


class Record(NamedTuple):
    """One stored thing of a user. `rev` is unique for the user and rises with each write."""

    space: str
    collection: str
    id: str
    rev: int
    body: str
    expires_at: float | None = None
    terms: bytes = b""
    vector: Vector | None = None


class Commit(NamedTuple):
    """Applied as one step: the deletions, then the insertions. A head of None removes the user's head."""

    head: str | None
    deletes: Sequence[Record]
    inserts: Sequence[Record]
    jobs: Sequence[JobRequest]


class Reader(Protocol):
    """Reads return expired records too, and leave out vectors unless asked."""

    def head(self, user: str) -> str | None:
        """A short text that changes with every commit of the user."""

    def get(
        self, user: str, space: str, collection: str, ids: Sequence[str], vectors: bool = False
    ) -> list[Record]: ...

    def scan(self, user: str, space: str, after: tuple[str, str], limit: int, vectors: bool = False) -> list[Record]:
        """Records in byte order of (collection, id), past `after`."""

    def changes(self, user: str, space: str, since: int, limit: int, vectors: bool = False) -> list[Record]:
        """Records in order of rev, past `since`."""

    def expiring(self, user: str, limit: int) -> list[Record]:
        """The records that expire first."""


class Records(Reader, Protocol):
    def transact(self, user: str, work: Callable[[Reader, str | None], tuple[Commit | None, T]]) -> T:
        """Runs `work(reader, head)` as if alone on the user's records, and commits. It may run more than once."""

    def erase(self, user: str) -> None: ...

    def users(self) -> list[str]: ...


class Scanned(NamedTuple):
    revs: Revs
    distances: NDArray[np.float64]
    terms: NDArray[np.uint32]
    term_counts: NDArray[np.int64]


class Survey(NamedTuple):
    revs: Revs
    distances: NDArray[np.float64]
    held: NDArray[np.bool_]  # for each record, which of the terms it has
    term_counts: NDArray[np.int64]


class VectorEngine(Protocol):
    """Optional: vector arithmetic in the database. A distance is pgvector's, and NaN where there is no vector."""

    def enable(self) -> None: ...

    def scan(self, user: str, space: str, collection: str | None, query: Vector, metric: Metric, now: float) -> Scanned:
        """The distance and search terms of every unexpired record."""

    def survey(self, user: str, space: str, collection: str | None, query: Vector, terms: Sequence[int]) -> Survey:
        """The cosine distance of every record, and which of the first `SURVEYED_TERMS` it has, in a few bytes each."""

    def fetch(self, user: str, space: str, revs: Sequence[int]) -> list[Record]: ...

    def exact(
        self, user: str, space: str, revs: Revs | None, query: Vector, metric: Metric
    ) -> tuple[Revs, NDArray[np.float64]]:
        """The distance of each of those records, or of all."""

    def nearest(self, user: str, space: str, query: Vector, count: int) -> tuple[Revs, NDArray[np.float64]] | None:
        """Cosine distances of about the `count` nearest records; None while there is no index."""

    def build_index(self, user: str, space: str, dimensions: int) -> None: ...


# A user's message is PENDING from when it is saved until its turn has a reply, and FAILED if the model call raised.
SAID, PENDING, FAILED = range(3)
NEVER_EXPIRES = 0.0  # as a lifetime

Note = Literal["summary", "details"]
IndexedField = Literal["id_hash", "revised", "aside"]


class MessageRow(NamedTuple):
    seq: int
    turn: int  # the seq of the turn's first message
    at: float
    author: str | None
    body: str
    turn_id: str = ""
    status: int = SAID
    revised: int = 0  # the conversation's clock when the row was last rewritten, answered, set aside or brought back
    aside: int | None = None  # off the current branch, the seq of the message that its branch follows, or 0 for none
    branch: int | None = None  # shared by rows that were set aside together
    id_hash: int | None = None
    utc_offset: int | None = None  # seconds

    @property
    def visible(self) -> bool:
        """Whether it may be sent, recalled, summarised or extracted from."""
        return self.status == SAID and self.aside is None

    @property
    def clock(self) -> int:
        """When it last changed, on the conversation's clock."""
        return max(self.seq, self.revised)


class SessionRow(NamedTuple):
    epoch: str  # differs when a conversation is deleted and begun again
    last_seq: int  # the conversation's clock: each new message and each change to one takes the next number
    user_messages: int  # on the current branch
    edits: int
    created_at: float
    updated_at: float
    expires_at: float | None
    ttl: float | None = None  # a lifetime that was given to this conversation in particular

    def is_open(self, now: float) -> bool:
        return self.expires_at is None or self.expires_at > now


class Draft(NamedTuple):
    key: str
    body: str
    id_hash: int | None = None


class ReadAhead(NamedTuple):
    """Reads that a back end may send in the same round trip as a write, after it. One that cannot ignores them."""

    read: Callable[[], Any]  # calls of that back end's methods, none depending on another. It may be run twice.
    deliver: Callable[[Any], None]


class Append(NamedTuple):
    """Messages for one turn. A draft whose (turn_id, key) is stored replaces that message's body, in its place.

    The turn id, keys and bodies are single lines, and each job's key is the session. New messages of a turn that has
    been set aside join it there.
    """

    turn_id: str
    drafts: Sequence[Draft]
    user_messages: int
    at: float
    author: str | None
    now: float
    jobs: Sequence[JobRequest] = ()
    complete: bool = False  # nothing will join these messages, so each is its own `turn` and a read can stop anywhere
    status: int = SAID  # of the new messages, and of any in the turn that are not yet SAID
    ttl: float | None = None  # None keeps the conversation's own
    default_ttl: float | None = None  # for one that has none of its own; None keeps the lifetime that it has had
    epoch: str | None = None  # if given, nothing is written unless the conversation is still that one
    utc_offset: int | None = None
    reads: Sequence[ReadAhead] = ()


class Appended(NamedTuple):
    state: SessionRow
    earlier: int  # how many messages the turn had before


class Revision(NamedTuple):
    """Any other change to a conversation's messages, applied as one step."""

    state: SessionRow
    inserts: Sequence[MessageRow] = ()
    updates: Sequence[MessageRow] = ()  # only `status`, `revised`, `aside`, `branch` and `id_hash` are written
    deletes: Sequence[int] = ()
    summary: str | None = None  # the stored summary is dropped unless it is this one
    jobs: Sequence[JobRequest] = ()


class Overview(NamedTuple):
    session: str
    state: SessionRow
    details: str | None
    last_body: str | None


class Stretch(NamedTuple):
    state: SessionRow
    rows: list[MessageRow]
    through: int  # every message up to this seq is there


class Sessions(Protocol):
    """Reads return expired conversations too; an append to one starts it afresh."""

    def append(self, user: str, session: str, batch: Append) -> Appended | None:
        """None if `batch.epoch` is no longer the conversation's."""

    def revise(self, user: str, session: str, seen: SessionRow | None, revision: Revision) -> bool:
        """False if the epoch, clock or count of edits is no longer that of `seen`. None is for a new conversation."""

    def read(
        self, user: str, session: str, last: int | None, span: int, every_branch: bool = False
    ) -> tuple[SessionRow | None, list[MessageRow]]:
        """The messages with `last - span < seq <= last`, in order. `last` defaults to the newest; seqs have gaps."""

    def read_on(self, user: str, session: str, after: int, span: int, most_bytes: int) -> Stretch | None:
        """The messages, on any branch, with `after < seq <= after + span`, up to the one that reaches `most_bytes`."""

    def current_seqs(self, user: str, session: str) -> tuple[SessionRow | None, list[int]]:
        """Of the messages that are not set aside, in any order."""

    def find(self, user: str, session: str, field: IndexedField, lowest: int, highest: int) -> list[MessageRow]:
        """The messages, on any branch, whose field is in that range, in order."""

    def pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, SessionRow, MessageRow]]:
        """The messages at those (session, seq), with their conversations."""

    def seqs(self, user: str, session: str, turn_id: str) -> dict[str, int]:
        """The seq of each key of a turn."""

    def note(self, user: str, session: str, name: Note) -> str | None: ...

    def notes(self, user: str, sessions: Sequence[str], name: Note) -> dict[str, str]:
        """Of those conversations that have one."""

    def swap_note(self, user: str, session: str, name: Note, seen: SessionRow, old: str | None, new: str) -> bool:
        """Stores a note, unless the old one, the epoch or the count of edits has changed."""

    def delete(self, user: str, session: str, jobs: Sequence[JobRequest], expired_by: float | None = None) -> None:
        """Deletes a conversation; with `expired_by`, only if it has expired by then."""

    def erase(self, user: str, sessions: Sequence[str]) -> dict[str, int]:
        """Deletes conversations without reading them or queuing a job, and counts the messages of each that had any."""

    def all(self, user: str, among: Sequence[str] | None = None) -> dict[str, SessionRow]:
        """The user's conversations, or those of them that are named."""

    def recent(self, user: str, before: tuple[float, str], limit: int, now: float) -> list[Overview]:
        """Unexpired conversations in falling order of (updated_at, session), from just below `before`."""

    def users(self) -> list[str]: ...


class Rewriter(Protocol):
    """Changes the stored form of text, for encryption. Text that has changed since it was read is left alone."""

    def spaces(self, user: str) -> list[str]:
        """Every space in which the user may have records."""

    def rewrite_records(self, user: str, changes: Sequence[tuple[Record, Record]]) -> None:
        """Gives each first record the body and terms of the second. Its rev and the user's head stay."""

    def rewrite_messages(self, user: str, session: str, changes: Sequence[tuple[MessageRow, str]]) -> None:
        """Gives each message that body, without marking it as revised."""

    def compact(self) -> None:
        """Drops the copies of old text that the database can drop without an administrator."""


class Connection(Protocol):
    def ready(self) -> None:
        """Checks the stored format, and runs the migrations that the store lacks."""

    def purge(self) -> None:
        """Removes what was deleted from the files that this process keeps, or raises `Unavailable`."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Backend:
    connection: Connection
    records: Records
    sessions: Sessions
    queue: Queue
    rewriter: Rewriter
    vectors: VectorEngine | None = None
