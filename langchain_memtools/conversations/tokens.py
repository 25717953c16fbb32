"""Counting tokens, and shortening a turn that has too many."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately

from langchain_memtools.conversations.attachments import Block, attachment_tokens, is_attachment, placeholder
from langchain_memtools.conversations.repair import calls_of, is_blank, without_calls

TokenCounter: TypeAlias = Callable[[list[BaseMessage]], int]
OLD_RESULT_CHARACTERS = 400  # what stays of a result that the model has acted on, when room is short
_LEAST_KEPT = 40  # characters


def count_text(text: str) -> int:
    return -(-len(text) // 4) + _beyond_ascii(text)


def _beyond_ascii(text: str) -> int:
    return 0 if text.isascii() else (len(text.encode("utf-8", "replace")) - len(text)) // 3


def count_tokens(messages: Sequence[BaseMessage]) -> int:
    """An estimate of what a provider counts for the messages."""
    return count_without_attachments(messages) + count_attachments(messages)


def count_without_attachments(messages: Sequence[BaseMessage]) -> int:
    """LangChain's estimate of four characters to a token, raised for scripts in which a character is nearer one."""
    total = count_tokens_approximately([_without_attachments(message) for message in messages])
    for message in messages:
        total += _beyond_ascii(message.content if isinstance(message.content, str) else message.text)
    return total


def count_attachments(messages: Sequence[BaseMessage]) -> int:
    blocks = (block for message in messages if isinstance(message.content, list) for block in message.content)
    return sum(attachment_tokens(block) for block in blocks if is_attachment(block))


def _without_attachments(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str) or not any(map(is_attachment, message.content)):
        return message
    return message.model_copy(update={"content": [block for block in message.content if not is_attachment(block)]})


def context_size(model: object) -> int | None:
    """How many tokens a chat model takes, if its profile says."""
    return (getattr(model, "profile", None) or {}).get("max_input_tokens")


def shortened(text: str, most: int) -> str:
    cut = f"{text[:most]} …[truncated: {len(text) - most:,} more characters]"
    return cut if len(text) > len(cut) else text


def _clipped(message: BaseMessage, most: int) -> BaseMessage:
    content = message.content
    if isinstance(content, str):
        clipped = shortened(content, most)
        return message if clipped is content else message.model_copy(update={"content": clipped})
    # An attachment cannot be cut. It stays if it costs no more than the text that may stay.
    attached = [block for block in content if is_attachment(block) and 4 * attachment_tokens(block) <= most]
    rest = [block for block in content if block not in attached]
    if not any(map(is_attachment, rest)) and len(repr(rest)) <= most + 2 * _LEAST_KEPT:
        return message
    text = shortened("\n".join(filter(None, map(_block_text, rest))), most)
    return message.model_copy(update={"content": [*attached, {"type": "text", "text": text}] if attached else text})


def _block_text(block: Block) -> str:
    if isinstance(block, str):
        return block
    if is_attachment(block):
        return placeholder(block)
    return str(block.get("text", "")) if block.get("type") == "text" else f"[{block.get('type')} left out]"


def _largest_fit(
    build: Callable[[int], list[BaseMessage]], budget: int, count: TokenCounter
) -> list[BaseMessage] | None:
    """`build(n)` with the most characters n that fits the budget, to within a few percent."""
    low, high, best = _LEAST_KEPT, 32 * budget + _LEAST_KEPT, build(_LEAST_KEPT)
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
