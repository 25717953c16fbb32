"""Reading a conversation from a back end, a page at a time."""

import time
from collections.abc import Iterable, Iterator, Sequence

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import from_key
from langchain_memtools.conversations.codec import collection_in, decode, id_hash, is_from_user
from langchain_memtools.conversations.conversation import Conversation, Position, Turn
from langchain_memtools.conversations.gist import Gist
from langchain_memtools.conversations.group import attributed, withheld
from langchain_memtools.conversations.summaries import StoredSummary, SummarySlot
from langchain_memtools.errors import Conflict, NotFound
from langchain_memtools.storage.contract import MessageRow, ReadAhead, SessionRow
from langchain_memtools.storage.handle import Storage
from langchain_memtools.storage.scope_keys import is_user

LARGEST_PAGE = 2000
EVERY_SEQ = 0, 2**53  # as a range to `find`
# Runs that save at the same time interleave, so a message can have a higher seq than one that reads after it.
_INTERLEAVED = 100


def is_open(state: SessionRow | None) -> bool:
    return state is not None and state.is_open(time.time())


def state_of(storage: Storage, user: str, session: str) -> SessionRow | None:
    state, _ = storage.sessions.read(user, session, None, 0)
    return state if is_open(state) else None


def position(row: MessageRow) -> Position:
    """Messages read in this order, which keeps those of one run together."""
    return row.turn, row.seq


def place_id(seq: int) -> str:
    return f"seq-{seq}"


def public_id(row: MessageRow, message: BaseMessage | Gist) -> str:
    """A message saved without an id is known by its place."""
    return message.id or place_id(row.seq)


def picked(storage: Storage, user: str, wanted: Sequence[tuple[str, str, int]]) -> list[MessageRow | None]:
    """The message at each (session, epoch, seq), or None where it is gone or not visible."""
    found = storage.sessions.pick(user, [(session, seq) for session, _, seq in wanted])
    rows = {(session, state.epoch, row.seq): row for session, state, row in found if is_open(state) and row.visible}
    return [rows.get(place) for place in wanted]


def rows_by_turn(newest_first: Iterable[MessageRow]) -> Iterator[list[MessageRow]]:
    """Each user message with what follows it, in order. The newest turn comes first."""
    gathered: list[MessageRow] = []
    for row in newest_first:
        gathered.append(row)
        if is_from_user(row.body):
            yield gathered[::-1]
            gathered = []
    if gathered:
        yield gathered[::-1]


class StoredConversation(Conversation):
    def __init__(self, storage: Storage, user: str, session: str) -> None:
        self._storage, self._user, self._session = storage, user, session
        self._summary = SummarySlot(storage, user, session)
        self.state: SessionRow | None = None
        """As it was at the first read."""
        self.kept_to: str | None = None
        """A reader that is kept to one collection may not read the turns of another."""
        self._newest: tuple[int, tuple[SessionRow | None, list[MessageRow]]] | None = None  # a span, and what it holds

    def read_ahead(self, span: int) -> ReadAhead:
        """Of the newest messages, for the next reading of the turns."""
        sessions, span = self._storage.sessions, min(span, LARGEST_PAGE)

        def deliver(page: tuple[SessionRow | None, list[MessageRow]]) -> None:
            self._newest = span, page

        return ReadAhead(lambda: sessions.read(self._user, self._session, None, span), deliver)

    def rows(
        self, span: int = LARGEST_PAGE, *, every_branch: bool = False, before: MessageRow | None = None
    ) -> Iterator[MessageRow]:
        """The current branch, newest first, with messages that were never answered."""
        last = None if before is None else before.seq + _INTERLEAVED
        span += 0 if before is None else _INTERLEAVED
        unfinished: list[MessageRow] = []
        page = None
        if self._newest and last is None and not every_branch:
            (span, page), self._newest = self._newest, None
        while last is None or last > 0:
            state, rows = page or self._storage.sessions.read(self._user, self._session, last, span, every_branch)
            if state is None or not is_open(state) or (self.state or state).epoch != state.epoch:
                return
            self.state = self.state or state
            last = max((state.last_seq if last is None else last) - span, 0)
            rows += unfinished
            rows.sort(key=position)
            while rows and rows[-1].turn > last:
                row = rows.pop()
                if before is None or position(row) < position(before):
                    yield row
            page, unfinished, span = None, rows, min(2 * span, max(span, LARGEST_PAGE))

    def rows_aside(self) -> list[MessageRow]:
        return sorted(self._storage.sessions.find(self._user, self._session, "aside", *EVERY_SEQ), key=position)

    def rows_at(self, seqs: Iterable[int]) -> list[MessageRow]:
        found = self._storage.sessions.pick(self._user, [(self._session, seq) for seq in seqs])
        return sorted((row for _, state, row in found if is_open(state)), key=position)

    def rows_with_id(self, message_id: str) -> list[MessageRow]:
        """On any branch, by the index of ids alone."""
        hashed = id_hash(message_id)
        found = self._storage.sessions.find(self._user, self._session, "id_hash", hashed, hashed)
        return [row for row in found if decode(row.body).id == message_id]

    def require(self, message_id: str) -> list[MessageRow]:
        """The messages that an id names, with the newest on the current branch last."""
        found = self.rows_with_id(message_id) if state_of(self._storage, self._user, self._session) else []
        prefix, _, seq = message_id.partition("-")
        if not found and prefix == "seq" and seq.isdecimal() and len(seq) < 16:
            found = self.rows_at([int(seq)])
        if not found:  # messages of format 1 are not in the index until the upgrade job has run
            unindexed = (row for row in self.rows(every_branch=True) if row.id_hash is None)
            found = [row for row in unindexed if decode(row.body).id == message_id]
        if not found:
            raise NotFound(f"There is no message {message_id!r} in the conversation {from_key(self._session)!r}.")
        return sorted(found, key=lambda row: (row.aside is None, position(row)))

    def raw_turns(self, span: int) -> Iterator[Turn]:
        for rows in rows_by_turn(row for row in self.rows(min(span, LARGEST_PAGE)) if row.visible):
            if self.kept_to and (other := collection_in(rows[0].body)) not in (None, self.kept_to):
                raise Conflict(
                    f"The conversation {from_key(self._session)!r} belongs to the collection {other!r}, and this agent "
                    f"to {self.kept_to!r}. Give each agent's conversation a session id of its own."
                )
            messages = [decode(row.body) for row in rows]
            if not is_user(self._user):
                messages = [withheld(message) for message in messages]
                if author := rows[0].author:
                    messages[0] = attributed(messages[0], from_key(author))
            fingerprint = hash((self._user, rows[0].author, *(row.body for row in rows)))
            yield Turn(position(rows[0]), messages, [row.seq for row in rows], fingerprint=fingerprint)

    def turn_count(self) -> int:
        return self.state.user_messages if self.state else 0

    def summary(self) -> StoredSummary | None:
        summary = self._summary.read()
        self.state = self._summary.state
        return summary if summary and summary.digest is None else None

    def save_summary(self, summary: StoredSummary) -> bool:
        return self._summary.save(summary)
