"""Saving to a conversation and changing it, with the jobs that each write calls for."""

import hashlib
import math
import secrets
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.codec import is_from_user, may_extract
from langchain_memtools.conversations.indexing import drop_entries, drop_stale_entries
from langchain_memtools.conversations.stored import StoredConversation, position, state_of
from langchain_memtools.conversations.summaries import StoredSummary
from langchain_memtools.conversations.tree import Change, Tree
from langchain_memtools.errors import Unavailable
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import (
    NEVER_EXPIRES,
    SAID,
    Append,
    Appended,
    Draft,
    JobRequest,
    MessageRow,
    ReadAhead,
    Revision,
)
from langchain_memtools.storage.scope_keys import (
    beside,
    is_user,
    user_part,
)
from langchain_memtools.storage.transaction import read_one, walk

THREADS = "\x01threads"  # the collection of memberships that names a user's checkpointer threads
GUESTS = "\x01guests"  # the one that names who else has spoken in the user's conversations
ITEMS = "\x01items"  # the one that names graph items about the user which are kept under another key
NOBODY = "\x01nobody"  # stands for the owner of a group conversation
_MOST_UNCONFIRMED = 100_000


def digest(*parts: object) -> str:
    """A short, single-line name for a turn or a message."""
    return hashlib.blake2b(to_json(parts).encode(), digest_size=9).hexdigest()


def has_membership(runtime: Runtime, user: str, collection: str, id: str) -> bool:
    return read_one(runtime.records, user, spaces.MEMBERSHIP, collection, id) is not None


def note_membership(runtime: Runtime, user: str, collection: str, id: str, body: str = "{}") -> None:
    """Records a place outside the user's own keys that holds their words or id, so that `erase` finds it."""
    if not has_membership(runtime, user, collection, id):
        runtime.transact(user, lambda transaction: transaction.put(spaces.MEMBERSHIP, collection, id, body))


def note_guest(runtime: Runtime, owner: str, session: str, author: str) -> None:
    """Links a conversation with someone who speaks in it, unless it is their own."""
    if author != user_part(owner):
        if is_user(owner):
            note_membership(runtime, owner, GUESTS, author)
        note_membership(runtime, beside(owner, author), user_part(owner) or NOBODY, session)


def joined_by(runtime: Runtime, user: str) -> list[tuple[str, str]]:
    """The (owner, session) of each conversation of others in which the user has spoken."""
    return [
        (beside(user, "" if link.collection == NOBODY else link.collection), link.id)
        for link in walk(runtime.records, user, spaces.MEMBERSHIP)
        if link.collection not in (THREADS, GUESTS, ITEMS)
    ]


class Stamp(NamedTuple):
    """When messages were said, and by whom."""

    at: float | None = None  # None for now
    author: str | None = None
    utc_offset: int | None = None


class Writer(NamedTuple):
    runtime: Runtime
    user: str
    session: str
    ttl: float | None = None  # None keeps the conversation's own lifetime, or else takes the store's

    def conversation(self) -> StoredConversation:
        return StoredConversation(self.runtime, self.user, self.session)

    def extracts(self, wanted: bool | None = None) -> bool:
        return is_user(self.user) and self.runtime.options.extract and wanted is not False

    def append(
        self,
        turn_id: str,
        drafts: Sequence[Draft],
        stamp: Stamp = Stamp(),  # noqa: B008
        *,
        user_messages: int | None = None,
        complete: bool = False,
        status: int = SAID,
        epoch: str | None = None,
        backdated: bool = False,
        reads: Sequence[ReadAhead] = (),
    ) -> Appended | None:
        """`user_messages` counts those that are new, if not all are. For the rest, see `Append`.

        `backdated` gives a conversation that has no lifetime the messages' time as that of its last write.
        """
        runtime, options, now = self.runtime, self.runtime.options, time.time()
        runtime.check_writable(self.user)
        if (author := stamp.author) and epoch is None:
            note_guest(runtime, self.user, self.session, author)
        lifetime = self.ttl or options.session_ttl or math.inf
        jobs = self._reading_jobs([draft.body for draft in drafts], now, lifetime) if status == SAID else []
        if lifetime < math.inf:
            jobs.append(JobRequest(spaces.EXPIRE_SESSION_JOB, self.session, now + lifetime))
        if user_messages is None:
            user_messages = sum(is_from_user(draft.body) for draft in drafts)
        batch = Append(
            turn_id,
            drafts,
            user_messages,
            at=now if stamp.at is None else stamp.at,
            author=author,
            now=min(now, stamp.at) if backdated and stamp.at and lifetime == math.inf else now,
            jobs=jobs,
            complete=complete,
            status=status,
            ttl=NEVER_EXPIRES if self.ttl == math.inf else self.ttl,
            default_ttl=options.session_ttl,
            epoch=epoch,
            utc_offset=stamp.utc_offset,
            reads=reads,
        )
        return runtime.sessions.append(self.user, self.session, batch)

    def _reading_jobs(self, bodies: Sequence[str], now: float, lifetime: float = math.inf) -> list[JobRequest]:
        delays, jobs = self.runtime.options.jobs, []
        # Conversations that belong to nobody are not indexed: a search of them would cross between people.
        if is_user(self.user) and self.runtime.options.index_messages and bodies:
            jobs.append(JobRequest(spaces.INDEX_JOB, self.session, now + delays.index_delay))
        # A reply counts too, as the message that it answers is read only from then on.
        if any(map(may_extract, bodies)):
            jobs.append(JobRequest(spaces.EXTRACT_JOB, self.session, now + min(delays.extract_delay, lifetime / 4)))
        return jobs

    def append_anew(self, drafts: Sequence[Draft], stamp: Stamp) -> None:
        """Appends a whole batch. If the last try at the same one may have been stored, it takes that one's place."""
        unconfirmed = self.runtime.unconfirmed
        batch = hash((self.user, self.session, *drafts, stamp))
        turn_id = unconfirmed.pop(batch, None) or secrets.token_hex(9)
        try:
            self.append(turn_id, drafts, stamp, complete=True)
        except Unavailable:
            if len(unconfirmed) < _MOST_UNCONFIRMED:
                unconfirmed[batch] = turn_id
            raise

    def replace(self, turn_id: str, drafts: Sequence[Draft], stamp: Stamp) -> list[int] | None:
        """Makes the drafts all that a turn holds. Gives the seqs that it dropped, or None if no message changed."""
        appended = self.append(turn_id, drafts, stamp, complete=True)
        if not (appended and appended.earlier):
            return None
        keys = {draft.key for draft in drafts}
        seqs = self.runtime.sessions.seqs(self.user, self.session, turn_id)
        left_over = [seq for key, seq in seqs.items() if key not in keys]
        started = appended.state.last_seq - len(drafts)
        rewritten = any(row.revised > started for row in self.conversation().rows_at(seqs.values()))
        return left_over if self.change(lambda tree: tree.deleting(left_over)._replace(rewritten=rewritten)) else None

    def change(self, plan: Callable[[Tree], Change]) -> bool:
        """Applies what `plan` makes of the conversation, as one step, and says whether there was anything to do."""
        self.runtime.check_writable(self.user)
        while state := state_of(self.runtime, self.user, self.session):
            change = plan(Tree(self.conversation()))
            if not any(change):
                break
            moved = change.moved
            clock, updates = state.last_seq, []
            for old, new in moved:
                clock += old.visible != new.visible
                updates.append(new._replace(revised=clock) if old.visible != new.visible else new)
            count = state.user_messages + _turns([new for _, new in moved]) - _turns([old for old, _ in moved])
            count -= _turns(change.deleted)
            after = state._replace(last_seq=clock, edits=state.edits + 1, user_messages=count)
            deletes = [row.seq for row in change.deleted]
            jobs = self._tidying() + self._reading_jobs([row.body for row in updates], time.time())
            revision = Revision(after, (), updates, deletes, self._lasting_summary(change), jobs)
            if self.runtime.sessions.revise(self.user, self.session, state, revision):
                drop_entries(self.runtime, self.user, self.session, deletes)
                return True
        return False

    def _lasting_summary(self, change: Change) -> str | None:
        """The stored summary, if the change only sets aside or brings back whole turns that come after it."""
        if change.deleted or change.rewritten:
            return None
        stored = self.runtime.sessions.note(self.user, self.session, "summary")
        first = min((old for old, _ in change.moved), key=position)
        lasts = stored and is_from_user(first.body) and position(first) > StoredSummary.parse(stored).through
        return stored if lasts else None

    def delete(self, expired_by: float | None = None) -> None:
        self.runtime.check_writable(self.user)
        self.runtime.sessions.delete(self.user, self.session, self._tidying(), expired_by)
        drop_stale_entries(self.runtime, self.user, self.session)

    def _tidying(self) -> list[JobRequest]:
        """Finishes a change if this process dies first, or if an indexer is at work on what was changed."""
        return [JobRequest(spaces.TIDY_JOB, self.session, time.time())] if is_user(self.user) else []


def _turns(rows: Sequence[MessageRow]) -> int:
    return sum(row.aside is None and is_from_user(row.body) for row in rows)


def expire_session(runtime: Runtime, user: str, session: str) -> Steps[float | None]:
    """Deletes an expired conversation, which no read has returned since. If it was renewed, says when to look again."""
    state = state_of(runtime, user, session)
    if state is None:
        Writer(runtime, user, session).delete(expired_by=time.time())
    return done(state.expires_at if state else None)
