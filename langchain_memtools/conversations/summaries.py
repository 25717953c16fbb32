"""Where a conversation's summary is kept: with the conversation, even if another library holds its messages."""

import json
import time
from typing import NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.storage.contract import Append, SessionRow
from langchain_memtools.storage.handle import Storage


class StoredSummary(NamedTuple):
    text: str
    through: tuple[int, int]  # the position of the last turn that it covers
    digest: str | None = None  # of the messages that it covers, if another library holds them and may change them

    @classmethod
    def parse(cls, stored: str) -> "StoredSummary":
        text, through, *digest = json.loads(stored)
        return cls(text, tuple(through), *digest)


class SummarySlot:
    """A save succeeds only if neither the summary nor any message has been changed since the read before it."""

    def __init__(self, storage: Storage, user: str, session: str) -> None:
        self._storage, self._place = storage, (user, session)
        self._stored: str | None = None
        self.state: SessionRow | None = None

    def read(self) -> StoredSummary | None:
        # The state comes first, so that a message deleted from here on voids a summary built on this one.
        state, _ = self._storage.sessions.read(*self._place, None, 0)
        self.state = state if state and state.is_open(time.time()) else None
        self._stored = self._storage.sessions.note(*self._place, "summary") if self.state else None
        return StoredSummary.parse(self._stored) if self._stored else None

    def save(self, summary: StoredSummary) -> bool:
        self._storage.check_writable()
        sessions, now = self._storage.sessions, time.time()
        if self.state is None and summary.digest:
            created = sessions.append(*self._place, Append("summary", (), 0, now, None, now))
            self.state = created.state if created else None
        new = to_json(summary if summary.digest else summary[:2])
        if saved := bool(self.state and sessions.swap_note(*self._place, "summary", self.state, self._stored, new)):
            self._stored = new
        return saved
