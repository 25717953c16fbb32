"""The default strategy: a window whose start moves seldom, so that a provider's prompt cache pays for most of it."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import checked_count
from langchain_memtools.conversations.codec import wording
from langchain_memtools.conversations.conversation import Context, Conversation, Turn
from langchain_memtools.conversations.strategies.base import Strategy
from langchain_memtools.conversations.strategies.window import Window
from langchain_memtools.conversations.tokens import (
    OLD_RESULT_CHARACTERS,
    clip_results,
    context_size,
    count_attachments,
    count_tokens,
    count_without_attachments,
    with_shorter_results,
)

_STEP = 10  # turns between compactions, and the most that one keeps
_FEWEST_KEPT = 4  # turns, so that a follow-up question finds what it follows up
_KEPT_TOKENS = 6000
_MOST_TOKENS = 24_000
_USUAL_CONTEXT = 128_000


class _Sized(NamedTuple):
    turn: Turn
    text: int  # tokens, without attachments
    weight: int  # what it takes of the window, with attachments


class CachingWindow(Strategy):
    """Adds each turn to the prompt, and drops old ones in large steps. Agents and graphs use it by default.

    Every tenth turn, and whenever the earlier turns pass 24,000 tokens, the window shrinks to the newest ten turns
    or 6,000 tokens. In the turn under way, tool results stay whole until the model's context is nearly full.

    Args:
        context_tokens: The size of the model's context. The default is what its `profile` says, else 128,000.
            Earlier turns take at most a quarter of it, or half with attachments.
    """

    span = 8 * _STEP

    def __init__(self, context_tokens: int | None = None) -> None:
        self.context_tokens = (
            None if context_tokens is None else checked_count(context_tokens, "context_tokens", least=100)
        )
        self._context = self.context_tokens or _USUAL_CONTEXT
        self._most = min(_MOST_TOKENS, self._context // 4)
        self._window = Window(tokens=self._most, token_counter=self._weight)

    def __repr__(self) -> str:
        return f"CachingWindow({self.context_tokens or ''})"

    def for_model(self, model: object) -> Strategy:
        size = context_size(model)
        return self if self.context_tokens or not size else _for_context(max(size, 100))

    def select(self, conversation: Conversation, live: Sequence[BaseMessage] = ()) -> Context:
        # Nothing is remembered between turns. The window is replayed from the last tenth turn, which gives the same
        # cut in every process, at a cost that does not grow with the conversation.
        turns: Iterator[_Sized] = map(self._sized, conversation.turns(self.span))
        turns = itertools.chain(list(itertools.islice(turns, 1)), turns)  # the count is known after the first read
        if conversation.partial:
            turns, ahead = itertools.tee(turns)
            since = _since_landmark(list(itertools.islice(ahead, _STEP)))
        else:
            since = max(conversation.turn_count() - len(conversation.live), 0) % _STEP
        added = list(itertools.islice(turns, since))
        kept = self._compacted(turns, self._most)
        for sized in reversed(added):
            kept.insert(0, sized)
            if sum(one.weight for one in kept) > self._most:
                kept = self._compacted(kept, self._most // 2)
        chosen = [sized.turn for sized in kept]
        room = self._context * 3 // 4 - count_tokens(live)
        if room < self._context // 2:  # the new message itself takes much of the context
            chosen = Window(tokens=max(room, 1)).fit(chosen)
        return Context(chosen[::-1])

    def _weight(self, messages: list[BaseMessage]) -> int:
        """Text may fill the window, and attachments half of the context."""
        return count_without_attachments(messages) + math.ceil(
            count_attachments(messages) * self._most * 2 / self._context
        )

    def _sized(self, turn: Turn) -> _Sized:
        turn, weight = self._window.sized(turn, self._most)
        has_blocks = any(isinstance(message.content, list) for message in turn.messages)
        return _Sized(turn, count_without_attachments(turn.messages) if has_blocks else weight, weight)

    def _compacted(self, newest_first: Iterable[_Sized], most: int) -> list[_Sized]:
        kept: list[_Sized] = []
        text = weight = 0
        for sized in itertools.islice(newest_first, _STEP):
            text, weight = text + sized.text, weight + sized.weight
            enough = len(kept) >= _FEWEST_KEPT and text > min(_KEPT_TOKENS, self._most // 2)
            if enough or (kept and weight > most):
                break
            kept.append(sized)
        return kept

    def fit_live(self, messages: list[BaseMessage], beside: Sequence[BaseMessage] = ()) -> list[BaseMessage]:
        """When the context is nearly full, the oldest results are cut until half of the turn's room is free."""
        if not any(message.type == "tool" for message in messages) or count_tokens(messages) <= self._context // 4:
            return messages
        # A quarter is left for the system prompt, the tools, the reply, and the error of our estimate.
        room = max(self._context * 3 // 4 - count_tokens(beside), self._context // 4)
        fitted: list[BaseMessage] = []
        size = uncut = 0
        # The cuts of earlier calls are made again in the same order, so that each request extends the last.
        for are_results, group in itertools.groupby(messages, lambda message: message.type == "tool"):
            new = list(group)
            size += count_tokens(new)
            if are_results and size > room:
                while uncut < len(fitted) and size > room // 2:
                    whole = fitted[uncut : uncut + 1]
                    fitted[uncut : uncut + 1] = cut = clip_results(whole, OLD_RESULT_CHARACTERS)
                    size, uncut = size - count_tokens(whole) + count_tokens(cut), uncut + 1
                if size > room:  # the newest results alone are too much
                    size -= count_tokens(new)
                    shorter = with_shorter_results(new, (room - size) * 3 // 4, count_tokens)
                    new = shorter or clip_results(new, OLD_RESULT_CHARACTERS)
                    size += count_tokens(new)
            fitted += new
        return fitted


def _since_landmark(newest_first: Sequence[_Sized]) -> int:
    """Where turns cannot be numbered, the one with the lowest checksum stands in for the last tenth turn."""
    checksums = [sum(map(wording, sized.turn.messages)) % 2**32 for sized in newest_first]
    return checksums.index(min(checksums)) if checksums else 0


@functools.lru_cache(maxsize=32)
def _for_context(tokens: int | None) -> CachingWindow:
    """Shared, because each remembers the sizes of the turns that it has counted."""
    return CachingWindow(tokens)


def default_strategy() -> Strategy:
    """The strategy of an agent or a graph that is given none."""
    return _for_context(None)
