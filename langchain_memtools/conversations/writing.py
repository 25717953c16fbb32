"""Saving to a conversation and deleting from it, with the jobs that each write calls for."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.codec import is_from_user, may_extract
from langchain_memtools.conversations.indexing import drop_entries, drop_stale_entries
from langchain_memtools.conversations.stored import state_of
from langchain_memtools.errors import Unavailable
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Append, Draft, JobRequest
from langchain_memtools.storage.transaction import read_one

THREADS = "\x01threads"  # the collection of memberships that names a user's checkpointer threads
GUESTS = "\x01guests"  # the one that names who else has spoken in the user's conversations
NOBODY = "\x01nobody"  # stands for the owner of a group conversation
_MOST_UNCONFIRMED = 100_000


def digest(*parts: object) -> str:
    """A short, single-line name for a turn or a message."""
    return hashlib.blake2b(to_json(parts).encode(), digest_size=9).hexdigest()


def has_membership(runtime: Runtime, user: str, collection: str, id: str) -> bool:
    return read_one(runtime.records, user, spaces.MEMBERSHIP, collection, id) is not None


def note_membership(runtime: Runtime, user: str, collection: str, id: str) -> None:
    """Records a place outside the user's own keys that holds their words or id, so that `erase` finds it."""
    if not has_membership(runtime, user, collection, id):
        runtime.transact(user, lambda transaction: transaction.put(spaces.MEMBERSHIP, collection, id, "{}"))


class Writer(NamedTuple):
    runtime: Runtime
    user: str
    session: str
    ttl: float | None = None

    def extracts(self, wanted: bool | None = None) -> bool:
        return bool(self.user) and self.runtime.options.extract and wanted is not False

    def append(
        self,
        turn_id: str,
        drafts: Sequence[Draft],
        at: float | None = None,
        author: str | None = None,
        rewrites: bool = False,
        complete: bool = False,
    ) -> None:
        runtime, options = self.runtime, self.runtime.options
        runtime.check_writable()
        if author and author != self.user:
            if self.user:
                note_membership(runtime, self.user, GUESTS, author)
            note_membership(runtime, author, self.user or NOBODY, self.session)
        now = time.time()
        from_user = [draft.body for draft in drafts if is_from_user(draft.body)]
        jobs = []
        # Conversations that belong to nobody are not indexed: a search of them would cross between people.
        if self.user and options.index_messages:
            jobs.append(JobRequest(spaces.INDEX_JOB, self.session, now + options.jobs.index_delay))
        if any(map(may_extract, from_user)):
            delay = options.jobs.extract_delay if self.ttl is None else min(options.jobs.extract_delay, self.ttl / 4)
            jobs.append(JobRequest(spaces.EXTRACT_JOB, self.session, now + delay))
        expires_at = None if self.ttl is None else now + self.ttl
        if expires_at:
            jobs.append(JobRequest(spaces.EXPIRE_SESSION_JOB, self.session, expires_at))
        new_turns = 0 if rewrites else len(from_user)
        said_at = now if at is None else at
        batch = Append(turn_id, drafts, new_turns, said_at, author, now, expires_at, jobs, complete)
        runtime.sessions.append(self.user, self.session, batch)

    def append_anew(self, drafts: Sequence[Draft], at: float | None, author: str | None) -> None:
        """Appends a whole batch. If the last try at the same one may have been stored, it takes that one's place."""
        unconfirmed = self.runtime.unconfirmed
        batch = hash((self.user, self.session, *drafts, at, author))
        turn_id = unconfirmed.pop(batch, None) or secrets.token_hex(9)
        try:
            self.append(turn_id, drafts, at, author, complete=True)
        except Unavailable:
            if len(unconfirmed) < _MOST_UNCONFIRMED:
                unconfirmed[batch] = turn_id
            raise

    def remove(self, seqs: Sequence[int]) -> None:
        self.runtime.check_writable()
        self.runtime.sessions.remove(self.user, self.session, seqs, self._tidying())
        drop_entries(self.runtime, self.user, self.session, seqs)

    def delete(self, expired_by: float | None = None) -> None:
        self.runtime.check_writable()
        self.runtime.sessions.delete(self.user, self.session, self._tidying(), expired_by)
        drop_stale_entries(self.runtime, self.user, self.session)

    def _tidying(self) -> list[JobRequest]:
        """Finishes a deletion if this process dies first, or if an indexer is at work on what was deleted."""
        return [JobRequest(spaces.TIDY_JOB, self.session, time.time())] if self.user else []


def expire_session(runtime: Runtime, user: str, session: str) -> Steps[float | None]:
    """Deletes an expired conversation, which no read has returned since. If it was renewed, says when to look again."""
    state = state_of(runtime, user, session)
    if state is None:
        Writer(runtime, user, session).delete(expired_by=time.time())
    return done(state.expires_at if state else None)
