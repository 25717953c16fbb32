"""Messages in a form that n8n can send to any provider.

n8n sends stored rows as they are. A provider refuses a call without its result, or another provider's content blocks,
and since the row stays, every later turn of that conversation would fail too.
"""

from collections.abc import Sequence
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langchain_memtools.conversations.repair import calls_of, is_blank
from langchain_memtools.interop.n8n.runtime.values import text

_EMPTY = "(empty)"
_USER_BLOCKS = ("text", "image_url")


def sendable(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """One message for each. A call and its results stay as they are only if all are here, next to each other."""
    paired: set[int] = set()
    for place, message in enumerate(messages):
        if isinstance(message, AIMessage) and message.tool_calls and not message.invalid_tool_calls:
            results = takewhile(lambda each: isinstance(each, ToolMessage), messages[place + 1 :])
            answered = [result.tool_call_id for result in results if isinstance(result, ToolMessage)]
            if len(answered) == len(message.tool_calls) and set(answered) == {c["id"] for c in message.tool_calls}:
                paired.update(range(place, place + len(answered) + 1))
    return [_plain(each if place in paired else _told_in_words(each)) for place, each in enumerate(messages)]


def _told_in_words(message: BaseMessage) -> BaseMessage:
    if isinstance(message, ToolMessage):
        return AIMessage(f"Result of {message.name or 'the tool'}: {message.text}")
    if calls := [f"Calling {call['name']} with input: {text(call['args'])}" for call in calls_of(message)]:
        return AIMessage("\n".join([message.text, *calls]).strip())
    return message


def _plain(message: BaseMessage) -> BaseMessage:
    """Content that does not depend on the provider that produced it."""
    blocks = message.content if isinstance(message.content, list) else []
    if isinstance(message, AIMessage):
        if blocks or (is_blank(message) and not message.tool_calls):
            said = "" if message.tool_calls else _EMPTY
            return AIMessage(message.text if message.text.strip() else said, tool_calls=message.tool_calls)
        return message
    allowed = _USER_BLOCKS if isinstance(message, HumanMessage) else ("text",)
    kept = [block for block in blocks if isinstance(block, dict) and block.get("type") in allowed]
    if kept != blocks or (isinstance(message, HumanMessage) and is_blank(message)):
        return message.model_copy(update={"content": message.text if message.text.strip() else _EMPTY})
    return message
