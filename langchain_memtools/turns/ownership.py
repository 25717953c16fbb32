"""Keeps one user's turn out of another's thread or history, neither of which has an owner of its own.

The owner is known from the last turn in the graph's state. A subgraph keeps no state, so there it is whoever the
thread's checkpoints name. Where those name nobody, as with ids in a run's context, or in a chat history, the messages
carry a mark.
"""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langchain_memtools.checks import key_of
from langchain_memtools.conversations.writing import THREADS, digest, has_membership, note_membership
from langchain_memtools.errors import Conflict
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.scope_keys import is_user, shared_key
from langchain_memtools.storage.transaction import Transaction
from langchain_memtools.turns.identity import Identity, current_caller, key_for, speaker_of
from langchain_memtools.turns.state import TurnState, live_start
from langchain_memtools.turns.threads import Thread, named_in

ANOTHER_USERS_THREAD = "This thread belongs to another user. Give each user's conversation a thread id of its own."
_MARK = "memtools_owner"
# A mark does not say whose it is, so input that is refused over one is noted where any owner's next turn finds it.
_ANY_OWNER = ""


def owner_mark(who: Identity) -> str:
    """Says whose a message is without naming them. It is empty for nobody."""
    return (key := key_for(who)) and digest(key)


def with_owner(messages: Sequence[BaseMessage], mark: str) -> list[BaseMessage]:
    return [m.model_copy(update={"response_metadata": m.response_metadata | {_MARK: mark}}) for m in messages]


def has_other_owner(messages: Sequence[BaseMessage], mark: str) -> bool:
    return any(message.response_metadata.get(_MARK, mark) != mark for message in messages)


def belongs_to_another(previous: TurnState, who: Identity, group: bool) -> bool:
    return previous.get("tenant") != who.tenant_id or (previous["user"] != who.user_id and not group)


class Newcomer(NamedTuple):
    """Someone who is about to take a turn on a thread."""

    runtime: Runtime
    who: Identity
    thread: Thread
    config: RunnableConfig
    group: bool

    @property
    def mark(self) -> str | None:
        """For the turn's replies, if nothing else on the thread would show whose they are."""
        return owner_mark(self.who) if self._shares_a_parents_thread and self._named != key_for(self.who) else None

    @property
    def _shares_a_parents_thread(self) -> bool:
        return not (self.thread.is_own or self.group or current_caller(self.config))

    @property
    def _named(self) -> str:
        return named_in(self.config["configurable"])

    def admit(self, messages: Sequence[BaseMessage], previous: TurnState | None) -> Steps[list[str]]:
        """Refuses a turn on another user's thread. Gives the ids of input that others were refused, which must go."""
        if previous and belongs_to_another(previous, self.who, self.group):
            raise self._refusal(key_for(speaker_of(previous)), _waiting(messages, previous))
        if self._shares_a_parents_thread and has_other_owner(messages, owner_mark(self.who)):
            raise self._refusal(_ANY_OWNER, _waiting(messages, None)[-1:])
        if not (previous and previous["user"] == self.who.user_id):
            yield from self._join(messages)
        ids = {digest(message.id): message.id for message in _waiting(messages, previous)[:-1] if message.id}
        owners = {key_for(self.who), _ANY_OWNER} if ids else ()
        get = self.runtime.records.get
        return [ids[record.id] for owner in owners for record in get(owner, spaces.REFUSED, spaces.ALL, list(ids))]

    def _join(self, messages: Sequence[BaseMessage]) -> Steps[None]:
        """Notes a user's first turn on the thread, so that `erase` finds it, unless its checkpoints are another's."""
        user, thread = key_for(self.who), self.thread
        if not user or has_membership(self.runtime, user, THREADS, key := key_of(thread.id, "thread_id")):
            return
        if not (thread.is_own or current_caller(self.config)):
            owner, named = (yield from thread.first_user()), self._named
            among_users = not self.group and is_user(named) and is_user(owner or "")
            if owner and named and (owner != named if among_users else shared_key(owner) != shared_key(named)):
                # The run may bring no input of its own, and only resume one that the owner paused.
                owners = yield from thread.input_of(owner)
                raise self._refusal(owner, [m for m in _waiting(messages, None) if m.id not in owners])
        note_membership(self.runtime, user, THREADS, key)

    def _refusal(self, owner: str, intruding: Sequence[BaseMessage]) -> Conflict:
        """A node that raises cannot take the input out of the thread, so it is noted for the owner's next turn."""

        def work(transaction: Transaction) -> None:
            for message in intruding:
                transaction.put(spaces.REFUSED, spaces.ALL, digest(message.id), "{}")

        self.runtime.transact(owner, work)
        return Conflict(ANOTHER_USERS_THREAD)


def _waiting(messages: Sequence[BaseMessage], previous: TurnState | None) -> list[BaseMessage]:
    """The user messages at the end of a thread that no turn has taken as its input."""
    taken = previous["inputs"] if previous else ()
    return [m for m in messages[live_start(messages) :] if m.type == "human" and m.id not in taken]
