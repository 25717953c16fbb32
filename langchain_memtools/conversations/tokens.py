"""Counting tokens, and shortening a turn that has too many."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately

from langchain_memtools.conversations.repair import calls_of, is_blank, without_calls

TokenCounter: TypeAlias = Callable[[list[BaseMessage]], int]
_LEAST_KEPT = 40  # characters


def count_text(text: str) -> int:
    return -(-len(text) // 4) + _beyond_ascii(text)


def _beyond_ascii(text: str) -> int:
    return 0 if text.isascii() else (len(text.encode("utf-8", "replace")) - len(text)) // 3


def count_tokens(messages: Sequence[BaseMessage]) -> int:
    """LangChain's estimate of four characters to a token, raised for scripts in which a character is nearer one."""
    total = count_tokens_approximately(messages)
    for message in messages:
        total += _beyond_ascii(message.content if isinstance(message.content, str) else message.text)
    return total


def shortened(text: str, most: int) -> str:
    cut = f"{text[:most]} …[truncated: {len(text) - most:,} more characters]"
    return cut if len(text) > len(cut) else text


def _clipped(message: BaseMessage, most: int) -> BaseMessage:
    content = message.content
    if isinstance(content, str):
        clipped = shortened(content, most)
        return message if clipped is content else message.model_copy(update={"content": clipped})
    if len(repr(content)) <= most + 2 * _LEAST_KEPT:
        return message
    pieces = [_block_text(block) for block in content]
    return message.model_copy(update={"content": shortened("\n".join(filter(None, pieces)), most)})


def _block_text(block: str | dict[str, Any]) -> str:
    if isinstance(block, str):
        return block
    return str(block.get("text", "")) if block.get("type") == "text" else f"[{block.get('type')} left out]"


def _largest_fit(
    build: Callable[[int], list[BaseMessage]], budget: int, count: TokenCounter
) -> list[BaseMessage] | None:
    """`build(n)` with the most characters n that fits the budget, to within a few percent."""
    low, high, best = _LEAST_KEPT, 8 * budget + _LEAST_KEPT, build(_LEAST_KEPT)
    if count(best) > budget:
        return None
    while high - low > low // 32:
        middle = (low + high + 1) // 2
        if count(candidate := build(middle)) <= budget:
            low, best = middle, candidate
        else:
            high = middle - 1
    return best


def with_shorter_results(messages: list[BaseMessage], budget: int, count: TokenCounter) -> list[BaseMessage] | None:
    """The turn within budget by shortening tool results alone."""
    return _largest_fit(lambda most: clip_results(messages, most), budget, count)


def clip_results(messages: list[BaseMessage], most: int) -> list[BaseMessage]:
    return [_clipped(message, most) if message.type == "tool" else message for message in messages]


def shrunk(messages: list[BaseMessage], budget: int, count: TokenCounter) -> list[BaseMessage] | None:
    """The turn within budget, at the least loss: shorter results, then shorter text too, then no tool exchanges."""
    said = [without_calls(m) if isinstance(m, AIMessage) and calls_of(m) else m for m in messages if m.type != "tool"]
    said = [message for message in said if not is_blank(message)]
    return (
        with_shorter_results(messages, budget, count)
        or _largest_fit(lambda most: [m if calls_of(m) else _clipped(m, most) for m in messages], budget, count)
        or _largest_fit(lambda most: [_clipped(m, most) for m in said[:1] + said[1:][-1:]], budget, count)
    )
