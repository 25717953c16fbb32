"""One conversation."""

import dataclasses
import itertools
import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import (
    Id,
    checked_count,
    checked_id,
    checked_text,
    from_key,
    key_of,
    timestamp,
    utc_offset,
)
from langchain_memtools.conversations.codec import as_messages, decode, draft_of, has_chosen_id, is_from_user
from langchain_memtools.conversations.details import update_details
from langchain_memtools.conversations.reconcile import align, stored_exchanges
from langchain_memtools.conversations.sendable import sendable
from langchain_memtools.conversations.stored import LARGEST_PAGE, StoredConversation, place_id
from langchain_memtools.conversations.strategies import (
    Everything,
    Selective,
    Strategy,
    Window,
    checked_strategy,
    default_strategy,
    maintained,
    selected,
)
from langchain_memtools.conversations.summaries import SummarySlot
from langchain_memtools.conversations.tokens import count_tokens
from langchain_memtools.conversations.tree import Tree
from langchain_memtools.conversations.writing import Stamp, Writer, digest
from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.memories.fields import checked_metadata
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import MessageRow, Overview
from langchain_memtools.storage.scope_keys import tenant_id_of, user_id_of
from langchain_memtools.store.events import Event, SessionInfo
from langchain_memtools.store.preview import Preview, preview
from langchain_memtools.turns.upkeep import change, follow_change
from langchain_memtools.twins import SessionTwins, twinned

_DEFAULT_WINDOW = Window()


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
        self.user_id = user_id_of(writer.user)
        self.tenant_id = tenant_id_of(writer.user)

    def __repr__(self) -> str:
        return f"Session({self.id!r}, user_id={self.user_id!r})"

    def _conversation(self) -> StoredConversation:
        """The conversation as strategies read it."""
        return self._writer.conversation()

    @twinned
    def _add_messages(
        self,
        messages: Sequence[Any] | BaseMessage,
        at: datetime | float | str | None = None,
        author: Id | None = None,
        *,
        extract: bool | None = None,
        key: str | None = None,
        collection: str | None = None,
    ) -> Steps[None]:
        """Appends the messages, all or none, and next to each other.

        `at` is when they were said, and `extract=False` keeps facts from being drawn from them. A call that is made
        again saves nothing twice if it has the same `key`, if each message has an id that was given to it, or if the
        first call raised `Unavailable`. `collection` gives them to the agents that are kept to it.
        """
        self._runtime.check_writable()
        listed = as_messages(messages)
        extracts = self._writer.extracts(extract)
        home = None if collection is None else checked_id(collection, "collection")
        drafts = [draft_of(str(place), message, extracts, collection=home) for place, message in enumerate(listed)]
        when = None if at is None else timestamp(at, "at")
        stamp = Stamp(when, None if author is None else key_of(author, "author"), utc_offset(at))
        if not drafts:
            return
        if key is not None:
            if (dropped := self._writer.replace(digest(checked_id(key, "key")), drafts, stamp)) is not None:
                yield from follow_change(self._writer, dropped)
        elif all(map(has_chosen_id, listed)):
            self._writer.append(digest([draft[:2] for draft in drafts], *stamp[:2]), drafts, stamp, complete=True)
        else:
            self._writer.append_anew(drafts, stamp)

    @twinned
    def _add_new(self, messages: Sequence[Any], author: Id | None = None, *, extract: bool | None = None) -> Steps[int]:
        """Of a running list such as a graph's state, appends the messages not yet stored, and counts them."""
        listed = as_messages(messages)
        new = align(listed, stored_exchanges(self._conversation().rows(128))).unsaved
        yield from self._add_messages(new, author=author, extract=extract, key=secrets.token_hex(9))
        return len(new)

    def _row(self, message_id: str) -> MessageRow:
        return self._conversation().require(checked_id(message_id, "message_id"))[-1]

    def _page(self, limit: int | None, before: str | Event | None) -> list[MessageRow]:
        count = None if limit is None else checked_count(limit, "limit")
        cursor = None if before is None else self._row(before.place if isinstance(before, Event) else before)
        if cursor and cursor.aside is not None:
            raise InvalidInput("before must name a message on the current branch.")
        rows = self._conversation().rows(min(2 * count, LARGEST_PAGE) if count else LARGEST_PAGE, before=cursor)
        return list(itertools.islice(rows, count))[::-1]

    @twinned
    def transcript(self, limit: int | None = None, before: str | Event | None = None) -> list[BaseMessage]:
        """The messages of the current branch, in order and exactly as saved.

        With `limit`, only the newest that many. With `before`, the id of a message, only those that come before it.
        """
        return [decode(row.body) for row in self._page(limit, before)]

    @twinned
    def events(self, limit: int | None = None, before: str | Event | None = None) -> list[Event]:
        """The transcript, with each message's id, author and time."""
        return [Event.of(row) for row in self._page(limit, before)]

    @twinned
    def around(self, message_id: str, before: int = 2, after: int = 2) -> tuple[list[Event], Event, list[Event]]:
        """Up to that many messages before one, the message itself, and those after it. It may be on any branch."""
        before, after = checked_count(before, "before", least=0), checked_count(after, "after", least=0)
        row = self._row(message_id)
        earlier, later = Tree(self._conversation()).around(row, before, after)
        return [*map(Event.of, earlier)], Event.of(row), [*map(Event.of, later)]

    @twinned
    def forks(self) -> dict[str | None, list[Event]]:
        """The first message of each branch that is set aside, by the `place` of the message before it, or None."""
        forks: dict[str | None, list[Event]] = {}
        for first, *_ in Tree(self._conversation()).branches.values():
            forks.setdefault(place_id(first.aside) if first.aside else None, []).append(Event.of(first))
        return forks

    @twinned
    def _rewind(self, message_id: str) -> Steps[None]:
        """Goes on from just before a user's message. That message and what followed are kept as another branch."""
        row = self._row(message_id)
        if not is_from_user(row.body):
            raise InvalidInput(f"rewind takes the id of a user's message, and {message_id!r} is not one.")
        yield from change(self._writer, lambda tree: tree.rewinding(row.seq))

    @twinned
    def branches(self, message_id: str) -> list[Event]:
        """The user messages that are alternatives at the place of this one, itself included, oldest first."""
        rows = Tree(self._conversation()).alternatives(self._row(message_id))
        events = [Event.of(row) for row in rows]
        ids = [event.id for event in events]
        # A client may send a message again under the same id. Each alternative needs one of its own for `switch`.
        return [
            event if event.current or ids.count(event.id) == 1 else dataclasses.replace(event, id=event.place)
            for event in events
        ]

    @twinned
    def _switch(self, message_id: str) -> Steps[None]:
        """Makes the branch that holds a message the current one."""
        seq = self._row(message_id).seq
        yield from change(self._writer, lambda tree: tree.switching(seq))

    @twinned
    def update(self, title: str | None = None, metadata: Mapping[str, Any] | None = None) -> SessionInfo:
        """Replaces the title or the metadata, and makes the conversation if there is none. "" removes a title."""
        if title is None and metadata is None:
            raise InvalidInput("There is nothing to update: give title= or metadata=.")
        changes: dict[str, Any] = {} if metadata is None else {"metadata": checked_metadata(metadata)}
        if title is not None:
            changes["title"] = title if title == "" else checked_text(title, "title")
        update_details(self._writer, changes)
        return self.info()

    @twinned
    def info(self) -> SessionInfo:
        """The conversation's times, title, metadata and last message."""
        conversation, (_, user, session, _) = self._conversation(), self._writer
        last = next(conversation.rows(4), None)
        if conversation.state is None:
            raise NotFound(f"There is no conversation {self.id!r}.")
        details = self._runtime.sessions.note(user, session, "details")
        return SessionInfo.of(user, Overview(session, conversation.state, details, last.body if last else None))

    @twinned
    def _context(self, strategy: Strategy | None = None) -> Steps[list[BaseMessage]]:
        """What a model is sent: always a valid list of messages. The default is `Window()`."""
        chosen = _DEFAULT_WINDOW if strategy is None else checked_strategy(strategy)
        return sendable((yield from selected(chosen, self._conversation())).messages)

    @twinned
    def _usage(self, *strategies: Strategy) -> Steps[list[Usage]]:
        """How much each strategy would send now, by estimated tokens. By default: everything, a window, selective."""
        usages = []
        for strategy in strategies or (Everything(), _DEFAULT_WINDOW, Selective()):
            messages = yield from self._context(strategy)
            usages.append(Usage(strategy, len(messages), count_tokens(messages)))
        return usages

    @twinned
    def _preview(self, strategy: Strategy | None = None, limit: int | None = None) -> Steps[Preview]:
        """Which turns a strategy would send, and their tokens. The default is that of an agent, `CachingWindow()`.

        With `limit`, at most that many turns are read, so that the cost is bounded whatever the strategy.
        """
        chosen = default_strategy() if strategy is None else checked_strategy(strategy)
        return preview(*self._writer[:3], chosen, None if limit is None else checked_count(limit, "limit"))

    @twinned
    def summary(self) -> str | None:
        """The stored summary of older turns."""
        stored = SummarySlot(*self._writer[:3]).read()
        return stored.text if stored else None

    @twinned
    def _summarize(self, strategy: Strategy) -> Steps[str | None]:
        """Brings the summary up to date if it is due, and returns it. The adapters do this after each turn."""
        self._runtime.check_writable()
        yield from maintained(checked_strategy(strategy), self._conversation())
        return self.summary()

    @twinned
    def delete_message(self, message_id: str) -> None:
        """Deletes a message and its search entry. The summary goes too, and is written again when next due."""
        self._runtime.check_writable()
        seqs = [row.seq for row in self._conversation().require(checked_id(message_id, "message_id"))]
        self._writer.change(lambda tree: tree.deleting(seqs))

    @twinned
    def delete(self) -> None:
        """Deletes the conversation, its summary and its search entries. Memories drawn from it stay."""
        self._writer.delete()
