"""The job that finishes a migration, by rewriting what an earlier format left."""

from collections.abc import Callable

from langchain_memtools.conversations.codec import decode, id_hash
from langchain_memtools.conversations.stored import StoredConversation
from langchain_memtools.conversations.summaries import StoredSummary, SummarySlot
from langchain_memtools.memories.marks import settle
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Revision
from langchain_memtools.storage.scope_keys import stored_scopes
from langchain_memtools.storage.transaction import Transaction, walk


def _index_message_ids(runtime: Runtime, user: str) -> Steps[None]:
    for session in runtime.sessions.all(user):
        while True:
            conversation = StoredConversation(runtime, user, session)
            ids = ((row, decode(row.body).id) for row in conversation.rows(every_branch=True) if row.id_hash is None)
            updates = [row._replace(id_hash=id_hash(id), body="") for row, id in ids if id]
            if not (updates and (state := conversation.state)):
                break
            summary = runtime.sessions.note(user, session, "summary")
            runtime.sessions.revise(user, session, state, Revision(state, updates=updates, summary=summary))
    return done(None)


def _move_summaries(runtime: Runtime, user: str) -> Steps[None]:
    """Format 1 kept those of other libraries' histories among the user's records."""
    for record in list(walk(runtime.records, user, spaces.SUMMARY)):
        slot = SummarySlot(runtime, user, record.id)
        if slot.read() is None:
            slot.save(StoredSummary.parse(record.body))

        def work(transaction: Transaction, id: str = record.id) -> None:
            transaction.delete(spaces.SUMMARY, spaces.ALL, id)

        runtime.transact(user, work)
    return done(None)


# Each is safe to run twice, and does nothing for a user who needs nothing.
_REWRITES: list[Callable[[Runtime, str], Steps[None]]] = [_index_message_ids, _move_summaries, settle]


def upgrade_user(runtime: Runtime, user: str) -> Steps[None]:
    for rewrite in _REWRITES:
        yield from rewrite(runtime, user)


def upgrade(runtime: Runtime, user: str, key: str) -> Steps[None]:
    """As the store's job, it queues one for each user, so that a worker which is killed loses little."""
    if user != spaces.STORE:
        yield from upgrade_user(runtime, user)
        return
    for owner in stored_scopes(runtime):
        if runtime.records.head(owner):
            runtime.enqueue(owner, spaces.UPGRADE_JOB, "")
        else:
            yield from upgrade_user(runtime, owner)
