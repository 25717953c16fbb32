"""A conversation in a store, as a `BaseChatMessageHistory`."""

import itertools
import os
import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage
from langchain_core.runnables import ensure_config

from langchain_memtools import upstream
from langchain_memtools.checks import Duration, Id
from langchain_memtools.classic.open_runs import OpenRuns
from langchain_memtools.classic.rewriting import WatchedList, newly_said
from langchain_memtools.conversations.codec import as_messages, decode
from langchain_memtools.conversations.conversation import ListConversation, Turn
from langchain_memtools.conversations.repair import calls_of, repaired, with_distinct_call_ids
from langchain_memtools.conversations.sendable import alternating, sendable
from langchain_memtools.conversations.stored import StoredConversation
from langchain_memtools.conversations.strategies import Everything, Strategy, checked_strategy, selected
from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import Steps, arun, run
from langchain_memtools.storage.contract import SessionRow
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import conversation_of, runtime_of, scope_of
from langchain_memtools.turns.upkeep import keep_summary

_PAGE = 2000  # messages
_stores: dict[str | tuple[str, str], MemoryStore] = {}


def shared_store(url: str | os.PathLike[str]) -> MemoryStore:
    """One store for each URL, for the life of the process."""
    if not isinstance(url, str | os.PathLike):
        raise InvalidInput(f"Give a MemoryStore, a URL or a file path, not a {type(url).__name__}.")
    text = os.fspath(url)
    is_file = "://" not in text or text.startswith("sqlite")
    key = (os.getcwd(), text) if is_file else text
    # A store connects on first use, so one that loses the race to be cached has opened nothing.
    return _stores.get(key) or _stores.setdefault(key, MemoryStore(text))


class _Rewritten(NamedTuple):
    """What a classic memory has made of the conversation, as it stood at `state`."""

    messages: list[BaseMessage]
    state: SessionRow


class ChatMessageHistory(BaseChatMessageHistory):
    """A conversation on any back end. It is cheap to build one for each request.

    `messages` is what a model should be sent: the choice of `strategy`, or with none, every message, with each tool
    call followed by a result. `session.transcript()` is what was saved. A classic memory that prunes or rewrites
    `messages` changes what this object returns, and never the transcript.

    Args:
        store_or_url: A `MemoryStore`, or a URL or path. Histories with the same URL share one store.
        session_id: Any non-empty string.
        user_id: Whose conversation it is. Without one, it belongs to no user.
        strategy: A `Window`, `Summary` or `Selective`.
        ttl: The conversation expires, whole, this long after its last write.
        tenant_id: The tenant that it is in, if any.
    """

    def __init__(
        self,
        store_or_url: MemoryStore | str | os.PathLike[str],
        session_id: Id,
        user_id: Id | None = None,
        strategy: Strategy | None = None,
        ttl: Duration | None = None,
        *,
        tenant_id: Id | None = None,
    ) -> None:
        store = store_or_url if isinstance(store_or_url, MemoryStore) else shared_store(store_or_url)
        self.session = scope_of(store, tenant_id, user_id).session(session_id, ttl=ttl)
        self.session_id = self.session.id
        self.user_id = self.session.user_id
        self.strategy = None if strategy is None else checked_strategy(strategy)
        self._runs = OpenRuns()
        self._rewritten: _Rewritten | None = None

    def __repr__(self) -> str:
        return f"ChatMessageHistory({self.session_id!r}, user_id={self.user_id!r}, strategy={self.strategy!r})"

    def __deepcopy__(self, memo: object) -> "ChatMessageHistory":
        return self  # a handle, as its store is

    @property
    def messages(self) -> list[BaseMessage]:
        return run(self._messages())

    @messages.setter
    def messages(self, messages: Sequence[BaseMessage]) -> None:
        listed = as_messages(messages)
        run(self._rewrite(listed, newly_said(listed, self.messages[:])))

    async def aget_messages(self) -> list[BaseMessage]:
        return await arun(self._messages(), runtime_of(self.session))

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        """Appends all the messages, next to each other, or none. Then a summary is brought up to date if it is due."""
        run(self._add(messages))

    async def aadd_messages(self, messages: Sequence[BaseMessage]) -> None:
        await arun(self._add(messages), runtime_of(self.session))

    def clear(self) -> None:
        """Deletes the conversation and its summary."""
        self.session.delete()

    async def aclear(self) -> None:
        await self.session.adelete()

    def _in_a_run(self) -> bool:
        return upstream.running_history(ensure_config()) is self

    def _messages(self) -> Steps[list[BaseMessage]]:
        conversation = conversation_of(self.session)
        if self._in_a_run():
            messages = yield from self._read(conversation, self.strategy or Everything())
            # The run adds the user's message next, which must not follow another of theirs or a tool's result.
            return self._runs.reading(alternating(messages, answered=True))
        messages = yield from self._read(conversation, self.strategy)
        return WatchedList(messages, lambda left: self._keep(left, conversation))

    def _read(self, conversation: StoredConversation, strategy: Strategy | None) -> Steps[list[BaseMessage]]:
        rewritten = self._as_rewritten(conversation)
        source = conversation if rewritten is None else ListConversation(rewritten)
        if strategy:
            return sendable((yield from selected(strategy, source)).messages)
        return _with_results(source.raw_turns(_PAGE))

    def _as_rewritten(self, conversation: StoredConversation) -> list[BaseMessage] | None:
        """What a memory kept and what has been said since, unless a deletion or expiry has voided that."""
        if self._rewritten is None:
            return None
        kept, then = self._rewritten
        since = list(itertools.takewhile(lambda row: row.seq > then.last_seq, conversation.rows(16)))
        now = conversation.state
        if now is None or (now.epoch, now.edits) != (then.epoch, then.edits):
            self._rewritten = None
            return None
        return kept + [decode(row.body) for row in reversed(since) if row.visible]

    def _keep(self, messages: list[BaseMessage], conversation: StoredConversation) -> None:
        self._rewritten = _Rewritten(messages, conversation.state) if conversation.state else None

    def _add(self, messages: Sequence[BaseMessage], key: str | None = None) -> Steps[None]:
        new = self._runs.new_among(as_messages(messages)) if self._in_a_run() else messages
        # A history appends whatever it is given, also a message that it has been given before.
        self.session.add_messages(new, key=key or secrets.token_hex(9))
        if self.strategy:
            yield from keep_summary(self.strategy, conversation_of(self.session))

    def _rewrite(self, messages: list[BaseMessage], new: list[BaseMessage]) -> Steps[None]:
        if new:
            yield from self._add(new)
        conversation = conversation_of(self.session)
        next(conversation.rows(1), None)  # reads its state
        self._keep(messages, conversation)


def _with_results(newest_first: Iterable[Turn]) -> list[BaseMessage]:
    """Only turns that used tools are repaired, so that all else reads back as it was added."""
    turns: list[list[BaseMessage]] = []
    call_ids: set[str] = set()
    for turn in newest_first:
        messages = turn.messages
        if any(message.type == "tool" or calls_of(message) for message in messages):
            valid = with_distinct_call_ids(repaired(messages), call_ids)
            # Repair puts a note before an assistant that speaks first.
            messages = valid[1:] if messages[0].type in ("ai", "tool") else valid
        turns.append(messages)
    return [message for messages in reversed(turns) for message in messages]
