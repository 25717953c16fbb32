"""Where the middleware keeps a conversation: in a store, or in a chat message history of another library."""

import functools
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_memtools.checks import to_key
from langchain_memtools.conversations.codec import encode, fingerprint
from langchain_memtools.conversations.conversation import Context, Conversation, ListConversation, SummaryShelf
from langchain_memtools.conversations.repair import calls_of, is_blank
from langchain_memtools.conversations.strategies import Strategy
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.conversations.writing import digest
from langchain_memtools.steps import Steps, call, done
from langchain_memtools.storage.contract import Draft
from langchain_memtools.store import Session
from langchain_memtools.store.internals import conversation_of, writer_of
from langchain_memtools.turns.state import TurnState

if TYPE_CHECKING:
    from langchain_core.chat_history import BaseChatMessageHistory

MADE_BY_A_NODE = "memtools-"  # starts the id of what a graph's memory node has put in the state
_FIRST_READ = 64  # messages
_key = functools.lru_cache(maxsize=1024)(digest)  # each step of a turn names its earlier messages again


def keyed(live: Sequence[BaseMessage], turn: TurnState, save_tool_calls: bool, ended: bool) -> dict[str, BaseMessage]:
    """The messages of a turn that belong in the transcript, each under a name that stays the same on every save."""
    messages: dict[str, BaseMessage] = {}
    callers: dict[str, str | None] = {}
    for message in live:
        message.id = message.id or str(uuid.uuid4())
        calls = calls_of(message)
        callers |= {one["id"]: message.id for one in calls}
        # System messages are instructions for one run, and another middleware's summary is not something said.
        if message.type == "system" or message.additional_kwargs.get("lc_source") == "summarization":
            continue
        if message.id.startswith(MADE_BY_A_NODE):
            continue
        if message.id in turn["stored"] or (not save_tool_calls and (calls or message.type == "tool")):
            continue
        # A result gets a new id if it is rewritten, and models use the same call id again.
        name = (
            (callers.get(message.tool_call_id), message.tool_call_id)
            if isinstance(message, ToolMessage)
            else (message.id,)
        )
        messages[_key(*name)] = message
    if ended and not save_tool_calls and live and live[-1].type == "tool" and not is_blank(live[-1]):
        messages["answer"] = AIMessage(live[-1].text)  # structured output, or a tool that answers directly
    return messages


class Keeper(ABC):
    """Serves one turn."""

    def __init__(self, turn: TurnState) -> None:
        self.turn = turn

    @abstractmethod
    def conversation(self, at_least: int | None = None) -> Steps[Conversation]:
        """With `at_least`, it may hold only that many of the newest messages."""

    @abstractmethod
    def add_earlier(self, messages: Sequence[BaseMessage]) -> Steps[None]:
        """Saves messages that came before the turn."""

    @abstractmethod
    def save(self, messages: dict[str, BaseMessage], settled: bool) -> Steps[None]:
        """Saves what is new in the turn so far. Until it is `settled`, a guardrail may still change it."""

    def context(self, strategy: Strategy, inputs: Sequence[BaseMessage], tool_text: ToolText | None) -> Steps[Context]:
        """The turns before this one, whose `inputs` must have been given to `save`."""
        at_least = None if strategy.counts_from_start else _FIRST_READ
        while True:
            conversation = yield from self.conversation(at_least)
            conversation.live = [message for message in inputs if message.type == "human"]
            conversation.tool_text = tool_text
            context = yield from strategy.select(conversation, inputs)
            if not (at_least and isinstance(conversation, ListConversation) and conversation.ran_out):
                return context
            at_least *= 4


class StoreKeeper(Keeper):
    def __init__(self, turn: TurnState, session: Session) -> None:
        super().__init__(turn)
        self._session = session
        self._author = to_key(turn["user"]) if turn["group"] and turn["user"] else None
        self._saved: dict[str, int] = {}
        self._replies: set[str] = set()

    def conversation(self, at_least: int | None = None) -> Steps[Conversation]:
        return done(conversation_of(self._session))

    def add_earlier(self, messages: Sequence[BaseMessage]) -> Steps[None]:
        self._session.add_messages(messages, author=self.turn["user"] if self._author else None, extract=False)
        return done(None)

    def save(self, messages: dict[str, BaseMessage], settled: bool) -> Steps[None]:
        writer = writer_of(self._session)
        marks = {key: fingerprint(message) for key, message in messages.items()}
        if written := {key: mark for key, mark in marks.items() if self._saved.get(key) != mark}:
            extracts = writer.extracts(self.turn["extract"])
            drafts = [Draft(key, encode(messages[key], extracts)) for key in written]
            # Only the first save of a turn holds no reply, so that one counts its user messages.
            rewrites = bool(self._saved) or any(message.type != "human" for message in messages.values())
            writer.append(self.turn["id"], drafts, author=self._author, rewrites=rewrites)
            self._saved |= written
        # With the user's message gone too, it is trimming that took the reply out, and not a guardrail.
        if settled and any(message.type == "human" for message in messages.values()):
            self._withdraw(messages)
        self._replies |= {key for key, m in messages.items() if m.type == "ai" and not calls_of(m)}
        return done(None)

    def _withdraw(self, messages: dict[str, BaseMessage]) -> None:
        """Deletes a reply that a guardrail has taken out of the state. Calls and results stay: those tools ran."""
        if gone := self._replies - messages.keys():
            writer = writer_of(self._session)
            seqs = writer.runtime.sessions.seqs(writer.user, writer.session, self.turn["id"])
            writer.remove([seqs[key] for key in gone if key in seqs])
            self._replies -= gone


class HistoryKeeper(Keeper):
    """A history can only be added to, so a step is saved once guardrails have seen it, and a call before it runs."""

    def __init__(self, turn: TurnState, history: "BaseChatMessageHistory", shelf: SummaryShelf, resumed: bool) -> None:
        super().__init__(turn)
        self._history: Any = history
        self._shelf = shelf
        self._resumed = resumed
        self._saved: set[str] = set()

    def conversation(self, at_least: int | None = None) -> Steps[ListConversation]:
        history = self._history
        if at_least and hasattr(history, "newest"):
            messages = yield from call(history.newest, history.anewest, at_least)
            return ListConversation(messages, self._shelf, partial=len(messages) >= at_least)
        return ListConversation((yield from call(lambda: list(history.messages), history.aget_messages)), self._shelf)

    def add_earlier(self, messages: Sequence[BaseMessage]) -> Steps[None]:
        yield from call(self._history.add_messages, self._history.aadd_messages, list(messages))

    def save(self, messages: dict[str, BaseMessage], settled: bool) -> Steps[None]:
        if not settled:
            return
        if self._resumed and messages:
            conversation = yield from self.conversation(4 * len(messages) + _FIRST_READ)
            first = next(iter(messages.values()))
            own = next((t.messages for t in conversation.raw_turns(0) if conversation.same(t.messages[0], first)), [])
            self._saved, self._resumed = set(list(messages)[: len(own)]), False
        # Claimed before the write, as parallel tool calls each ask for the same message to be saved.
        new = {key: message for key, message in messages.items() if key not in self._saved}
        self._saved |= new.keys()
        try:
            if new:
                yield from self.add_earlier(list(new.values()))
        except BaseException:
            self._saved -= new.keys()
            raise
