"""What a conversation and its messages look like to callers."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import from_key, to_datetime
from langchain_memtools.conversations.codec import decode
from langchain_memtools.conversations.details import details_in
from langchain_memtools.conversations.stored import place_id, public_id
from langchain_memtools.storage.contract import FAILED, SAID, MessageRow, Overview
from langchain_memtools.storage.scope_keys import user_id_of


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """A conversation, as a list of them shows it."""

    id: str
    user_id: str | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    title: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    last_message: BaseMessage | None = field(default=None, hash=False)
    """The last of the current branch."""

    @classmethod
    def of(cls, user: str, overview: Overview) -> "SessionInfo":
        session, state, stored, last = overview
        details = details_in(stored)
        return cls(
            from_key(session),
            user_id_of(user),
            to_datetime(state.created_at),
            to_datetime(state.updated_at),
            None if state.expires_at is None else to_datetime(state.expires_at),
            details.get("title"),
            details.get("metadata", {}),
            decode(last) if last else None,
        )


@dataclass(frozen=True, slots=True)
class Event:
    """A message, with who said it and when."""

    id: str
    """The message's id, or one made from its place if it has none. Methods that take a message's id take this."""
    message: BaseMessage
    author: str | None
    at: datetime
    unanswered: bool = False
    """A user's message whose turn failed or was blocked before any reply, or is still waiting for one. Also a
    guardrail's canned reply, and a tool's result that the provider refused or that guardrails have not passed.

    It is not sent to a model, recalled, summarised or extracted from."""
    current: bool = True
    """False for a message on a branch that has been set aside."""
    failed: bool = False
    """It is unanswered because its turn raised an error."""
    place: str = field(default="", compare=False)
    """Names this message alone, even if a client has sent its id twice. It serves wherever an id does."""

    @classmethod
    def of(cls, row: MessageRow) -> "Event":
        message, author = decode(row.body), from_key(row.author) if row.author else None
        marks = row.status != SAID, row.aside is None, row.status == FAILED
        return cls(public_id(row, message), message, author, to_datetime(row.at), *marks, place_id(row.seq))
