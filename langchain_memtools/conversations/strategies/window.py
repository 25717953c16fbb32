"""The newest whole turns that fit some limits."""

import math
from collections.abc import Iterable, Sequence

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import checked_count
from langchain_memtools.conversations.conversation import REMEMBERED_TURNS, Context, Conversation, Turn
from langchain_memtools.conversations.sendable import alternating
from langchain_memtools.conversations.strategies.base import Strategy
from langchain_memtools.conversations.tokens import (
    OLD_RESULT_CHARACTERS,
    TokenCounter,
    clip_results,
    count_tokens,
    shrunk,
    with_shorter_results,
)

DEFAULT_TURNS = 10
DEFAULT_TOKENS = 16_000


class Window(Strategy):
    """The newest whole turns within every limit that is given. With none given: 10 turns and 16,000 tokens.

    `turns` and `messages` count earlier turns, not the one under way, and the newest is kept whole even if it has
    more messages. A turn with more than `tokens` is sent visibly shortened. With `step`, the oldest turns leave that
    many at a time, so the start of the prompt stays the same in between and the provider's cache keeps hitting.
    """

    def __init__(
        self,
        turns: int | None = None,
        messages: int | None = None,
        tokens: int | None = None,
        *,
        step: int = 1,
        token_counter: TokenCounter = count_tokens,
    ) -> None:
        if turns is None and messages is None and tokens is None:
            turns, tokens = DEFAULT_TURNS, DEFAULT_TOKENS
        self.turns = None if turns is None else checked_count(turns, "turns")
        self.messages = None if messages is None else checked_count(messages, "messages")
        self.tokens = None if tokens is None else checked_count(tokens, "tokens")
        self.step = checked_count(step, "step", self.turns or math.inf)
        self.token_counter = token_counter
        self.span = min(self.messages or 10**9, 4 * (self.turns or 10**9), (self.tokens or 10**9) // 40 + 8)
        self._sizes: dict[tuple[int, int], int] = {}

    def __repr__(self) -> str:
        given = {
            "turns": self.turns,
            "messages": self.messages,
            "tokens": self.tokens,
            "step": self.step > 1 and self.step,
        }
        return f"Window({', '.join(f'{name}={value}' for name, value in given.items() if value)})"

    @property
    def counts_from_start(self) -> bool:
        return self.step > 1

    def select(self, conversation: Conversation, live: Sequence[BaseMessage] = ()) -> Context:
        kept = self.fit(conversation.turns(self.span + len(live)), live)
        if self.step > 1 and kept:
            left_out = max(conversation.turn_count() - len(conversation.live) - len(kept), 0)
            kept = kept[: max(len(kept) - -left_out % self.step, 1)]
        return Context(kept[::-1])

    def budget(self, beside: Sequence[BaseMessage]) -> float:
        """The tokens left for earlier turns. However long the rest is, a quarter remains."""
        if self.tokens is None:
            return math.inf
        return max(self.tokens - self.token_counter(list(beside)), self.tokens // 4) if beside else self.tokens

    def fit(self, turns: Iterable[Turn], beside: Sequence[BaseMessage] = ()) -> list[Turn]:
        """As many of the turns as fit, taken in the order given."""
        kept: list[Turn] = []
        room, tokens = self.messages or math.inf, self.budget(beside)
        for turn in turns:
            if self.tokens is not None:
                turn, size = self.sized(turn, self.tokens if kept else int(tokens), followed=bool(kept))
                tokens -= size
            room -= len(alternating(turn.messages, answered=bool(kept)))
            if tokens < 0 or (room < 0 and kept):
                break
            kept.append(turn)
            if len(kept) == self.turns or room <= 0:
                break
        return kept

    def sized(self, turn: Turn, most: int, followed: bool = False) -> tuple[Turn, int]:
        """The turn and its tokens, shortened if it has more than `most` and can be. Its fillers count too."""
        size = self._size(turn.fingerprint, alternating(turn.messages, followed))
        if size <= most:
            return turn, size

        def count(messages: list[BaseMessage]) -> int:
            return self.token_counter(alternating(messages, followed))

        # To half if that can be done, so that one large result does not crowd out every other turn.
        messages = with_shorter_results(turn.messages, most // 2, count) or shrunk(turn.messages, most, count)
        return (turn._replace(messages=messages, fingerprint=None), count(messages)) if messages else (turn, size)

    def _size(self, fingerprint: int | None, messages: list[BaseMessage]) -> int:
        """A turn stays in the window for many more, and an exact counter may be slow, or a call to a provider."""
        if fingerprint is None:
            return self.token_counter(messages)
        if (size := self._sizes.get(key := (fingerprint, len(messages)))) is None:
            if len(self._sizes) >= REMEMBERED_TURNS:
                self._sizes.clear()
            size = self._sizes[key] = self.token_counter(messages)
        return size

    def fit_live(self, messages: list[BaseMessage], beside: Sequence[BaseMessage] = ()) -> list[BaseMessage]:
        """Over the budget, results that the model has already acted on are shortened. The newest never are."""
        newest = next((n for n, message in enumerate(reversed(messages)) if message.type != "tool"), 0)
        earlier = messages[: len(messages) - newest]
        if self.tokens is None or len(earlier) < 4 or self.token_counter(earlier) <= self.tokens:
            return messages
        shorter = with_shorter_results(earlier, self.tokens, self.token_counter)
        return (shorter or clip_results(earlier, OLD_RESULT_CHARACTERS)) + messages[len(earlier) :]
