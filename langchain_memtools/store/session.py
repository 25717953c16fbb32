"""One conversation."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools import limits
from langchain_memtools.checks import Id, checked_id, from_key, key_of, timestamp, to_datetime, to_json
from langchain_memtools.conversations.codec import as_messages, decode, encode, has_chosen_id
from langchain_memtools.conversations.reconcile import stored_count
from langchain_memtools.conversations.stored import StoredConversation, public_id, state_of
from langchain_memtools.conversations.strategies import Everything, Selective, Strategy, Window, checked_strategy
from langchain_memtools.conversations.tokens import count_tokens
from langchain_memtools.conversations.writing import Writer, digest
from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import Draft, MessageRow, SessionRow
from langchain_memtools.twins import SessionTwins, twinned

_DEFAULT_WINDOW = Window()


@dataclass(frozen=True, slots=True)
class SessionInfo:
    id: str
    user_id: str | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None

    @classmethod
    def of(cls, user: str, session: str, state: SessionRow) -> "SessionInfo":
        times = to_datetime(state.created_at), to_datetime(state.updated_at)
        expires_at = None if state.expires_at is None else to_datetime(state.expires_at)
        return cls(from_key(session), from_key(user) or None, *times, expires_at)


@dataclass(frozen=True, slots=True)
class Event:
    """A message, with who said it and when."""

    id: str
    """The message's id, or one made from its place if it has none. `delete_message` takes it."""
    message: BaseMessage
    author: str | None
    at: datetime

    @classmethod
    def of(cls, row: MessageRow) -> "Event":
        message = decode(row.body)
        return cls(public_id(row, message), message, from_key(row.author) if row.author else None, to_datetime(row.at))


class Usage(NamedTuple):
    strategy: Strategy
    messages: int
    tokens: int


class Session(SessionTwins):
    """One conversation, from `scope.session(id)` or `store.session(id)`."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._runtime = writer.runtime
        self.id = from_key(writer.session)
        self.user_id = from_key(writer.user) or None

    def __repr__(self) -> str:
        return f"Session({self.id!r}, user_id={self.user_id!r})"

    def _conversation(self) -> StoredConversation:
        """The conversation as strategies read it."""
        return StoredConversation(*self._writer[:3])

    @twinned
    def add_messages(
        self,
        messages: Sequence[Any] | BaseMessage,
        at: datetime | float | str | None = None,
        author: Id | None = None,
        *,
        extract: bool | None = None,
        key: str | None = None,
    ) -> None:
        """Appends the messages, all or none, and next to each other.

        `at` is when they were said, and `extract=False` keeps facts from being drawn from them. A call that is made
        again saves nothing twice if it has the same `key`, if each message has an id that was given to it, or if the
        first call raised `Unavailable`.
        """
        self._runtime.check_writable()
        listed = as_messages(messages)
        if len(listed) > limits.BATCH:
            raise InvalidInput(f"{len(listed):,} messages in one call is over the limit of {limits.BATCH:,}.")
        extracts = self._writer.extracts(extract)
        drafts = [Draft(str(place), encode(message, extracts)) for place, message in enumerate(listed)]
        when = None if at is None else timestamp(at, "at")
        by = None if author is None else key_of(author, "author")
        if not drafts:
            return
        if key is not None:
            self._writer.append(digest(checked_id(key, "key")), drafts, when, by, complete=True)
        elif all(map(has_chosen_id, listed)):
            self._writer.append(digest(drafts, when, by), drafts, when, by, complete=True)
        else:
            self._writer.append_anew(drafts, when, by)

    @twinned
    def add_new(self, messages: Sequence[Any], author: Id | None = None, *, extract: bool | None = None) -> int:
        """Of a running list such as a graph's state, appends the messages not yet stored, and counts them."""
        listed = as_messages(messages)
        new = listed[stored_count(listed, self._conversation()) :]
        self.add_messages(new, author=author, extract=extract, key=secrets.token_hex(9))
        return len(new)

    @twinned
    def transcript(self) -> list[BaseMessage]:
        """Every message, exactly as saved."""
        return [decode(row.body) for row in self._conversation().rows()][::-1]

    @twinned
    def events(self) -> list[Event]:
        """The transcript, with each message's author and time."""
        return [Event.of(row) for row in self._conversation().rows()][::-1]

    @twinned
    def info(self) -> SessionInfo:
        """When the conversation began, was last written to, and expires."""
        state = state_of(*self._writer[:3])
        if state is None:
            raise NotFound(f"There is no conversation {self.id!r}.")
        return SessionInfo.of(self._writer.user, self._writer.session, state)

    @twinned
    def _context(self, strategy: Strategy | None = None) -> Steps[list[BaseMessage]]:
        """What a model is sent: always a valid list of messages. The default is `Window()`."""
        chosen = _DEFAULT_WINDOW if strategy is None else checked_strategy(strategy)
        return (yield from chosen.select(self._conversation())).messages

    @twinned
    def _usage(self, *strategies: Strategy) -> Steps[list[Usage]]:
        """How much each strategy would send now, by estimated tokens. By default: everything, a window, selective."""
        usages = []
        for strategy in strategies or (Everything(), _DEFAULT_WINDOW, Selective()):
            messages = yield from self._context(strategy)
            usages.append(Usage(strategy, len(messages), count_tokens(messages)))
        return usages

    @twinned
    def summary(self) -> str | None:
        """The stored summary of older turns."""
        stored = self._conversation().summary()
        return stored.text if stored else None

    @twinned
    def _summarize(self, strategy: Strategy) -> Steps[str | None]:
        """Brings the summary up to date if it is due, and returns it. The adapters do this after each turn."""
        self._runtime.check_writable()
        yield from checked_strategy(strategy).maintain(self._conversation())
        return self.summary()

    @twinned
    def delete_message(self, message_id: str) -> None:
        """Deletes a message and its search entry. The summary goes too, and is written again when next due."""
        self._runtime.check_writable()
        wanted = checked_id(message_id, "message_id")
        written = to_json(wanted)
        likely = (row for row in self._conversation().rows() if written in row.body or wanted.endswith(f"-{row.seq}"))
        seqs = [row.seq for row in likely if public_id(row, decode(row.body)) == wanted]
        if not seqs:
            raise NotFound(f"There is no message {wanted!r} in the conversation {self.id!r}.")
        self._writer.remove(seqs)

    @twinned
    def delete(self) -> None:
        """Deletes the conversation, its summary and its search entries. Memories drawn from it stay."""
        self._writer.delete()
