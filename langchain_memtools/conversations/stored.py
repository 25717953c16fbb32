"""Reading a conversation from a back end, a page at a time."""

import json
import time
from collections.abc import Iterator, Sequence
from operator import itemgetter

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import from_key, to_json
from langchain_memtools.conversations.codec import decode, is_from_user
from langchain_memtools.conversations.conversation import Conversation, StoredSummary, Turn
from langchain_memtools.conversations.group import attributed, withheld
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage.contract import MessageRow, SessionRow

LARGEST_PAGE = 2000
_turn_then_seq = itemgetter(1, 0)


def is_open(state: SessionRow | None) -> bool:
    return state is not None and (state.expires_at is None or state.expires_at > time.time())


def state_of(runtime: Runtime, user: str, session: str) -> SessionRow | None:
    state, _ = runtime.sessions.read(user, session, None, 0)
    return state if is_open(state) else None


def public_id(row: MessageRow, message: BaseMessage) -> str:
    """A message saved without an id is known by its place."""
    return message.id or f"seq-{row.seq}"


def picked(runtime: Runtime, user: str, wanted: Sequence[tuple[str, str, int]]) -> list[MessageRow | None]:
    """The message at each (session, epoch, seq), or None where it is gone."""
    found = runtime.sessions.pick(user, [(session, seq) for session, _, seq in wanted])
    rows = {(session, state.epoch, row.seq): row for session, state, row in found if is_open(state)}
    return [rows.get(place) for place in wanted]


class StoredConversation(Conversation):
    def __init__(self, runtime: Runtime, user: str, session: str) -> None:
        self._runtime, self._user, self._session = runtime, user, session
        self.state: SessionRow | None = None
        self._summary: str | None = None

    def rows(self, span: int = LARGEST_PAGE) -> Iterator[MessageRow]:
        """Newest first, with the messages of each run together even if two runs saved at the same time."""
        last: int | None = None
        state: SessionRow | None
        unfinished: list[MessageRow] = []
        while last is None or last > 0:
            state, rows = self._runtime.sessions.read(self._user, self._session, last, span)
            if state is None or not is_open(state) or (self.state or state).epoch != state.epoch:
                return
            self.state = self.state or state
            last = max((state.last_seq if last is None else last) - span, 0)
            rows += unfinished
            rows.sort(key=_turn_then_seq)
            while rows and rows[-1].turn > last:
                yield rows.pop()
            unfinished, span = rows, min(2 * span, max(span, LARGEST_PAGE))

    def raw_turns(self, span: int) -> Iterator[Turn]:
        gathered: list[MessageRow] = []
        for row in self.rows(min(span, LARGEST_PAGE)):
            gathered.append(row)
            if is_from_user(row.body):
                yield self._turn(gathered[::-1])
                gathered = []
        if gathered:
            yield self._turn(gathered[::-1])

    def _turn(self, rows: list[MessageRow]) -> Turn:
        messages = [decode(row.body) for row in rows]
        if not self._user:
            messages = [withheld(message) for message in messages]
            if author := rows[0].author:
                messages[0] = attributed(messages[0], from_key(author))
        seqs, turns, _, authors, bodies = zip(*rows, strict=True)
        return Turn((turns[0], seqs[0]), messages, seqs, fingerprint=hash((self._user, authors[0], bodies)))

    def turn_count(self) -> int:
        return self.state.user_messages if self.state else 0

    def has_deletions(self) -> bool:
        return bool(self.state and self.state.edits)

    def summary(self) -> StoredSummary | None:
        # The state comes first, so that a message deleted from here on voids a summary built on this one.
        self.state = state_of(self._runtime, self._user, self._session)
        self._summary = self._runtime.sessions.summary(self._user, self._session) if self.state else None
        if self._summary is None:
            return None
        text, through = json.loads(self._summary)
        return StoredSummary(text, tuple(through))

    def save_summary(self, summary: StoredSummary) -> bool:
        self._runtime.check_writable()
        new = to_json(summary)
        if self.state and self._runtime.sessions.swap_summary(
            self._user, self._session, self.state, self._summary, new
        ):
            self._summary = new
            return True
        return False
