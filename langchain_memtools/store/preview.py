"""Which turns of a conversation a strategy would send, and what each would cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from langchain_memtools.conversations.conversation import Position, Turn
from langchain_memtools.conversations.sendable import sendable
from langchain_memtools.conversations.stored import StoredConversation, place_id
from langchain_memtools.conversations.strategies import Strategy, selected
from langchain_memtools.conversations.tokens import count_tokens
from langchain_memtools.steps import Steps
from langchain_memtools.storage.handle import Storage


@dataclass(frozen=True, slots=True)
class SentTurn:
    places: list[str]
    """The `Event.place` of each of its messages, in order."""
    tokens: int
    """As it would be sent, which may be shortened."""


@dataclass(frozen=True, slots=True)
class Preview:
    """What a strategy would send of a conversation now. Tokens are estimates."""

    turns: list[SentTurn]
    summary: str | None
    tokens: int
    """In all, with the summary."""
    partial: bool
    """The strategy wanted more turns than the limit, and was shown only the newest."""


class _Watched(StoredConversation):
    """Notes the places of the turns that are read, and ends after `limit` of them."""

    def __init__(self, storage: Storage, user: str, session: str, limit: int | None) -> None:
        super().__init__(storage, user, session)
        self._limit = limit
        self.places: dict[Position, list[str]] = {}
        self.partial = False

    def raw_turns(self, span: int) -> Iterator[Turn]:
        for count, turn in enumerate(super().raw_turns(min(span, 2 * (self._limit or span) + 2))):
            if count == self._limit:
                self.partial = True
                return
            self.places[turn.position] = [*map(place_id, turn.seqs)]
            yield turn


def preview(storage: Storage, user: str, session: str, strategy: Strategy, limit: int | None) -> Steps[Preview]:
    conversation = _Watched(storage, user, session, limit)
    context = yield from selected(strategy, conversation)
    turns = [
        SentTurn(conversation.places.get(turn.position, []), count_tokens(turn.messages)) for turn in context.turns
    ]
    return Preview(turns, context.summary, count_tokens(sendable(context.messages)), conversation.partial)
