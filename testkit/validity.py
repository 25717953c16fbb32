"""What a provider requires of a message list. Shares no code with the package, so that it can judge the package."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage


def assert_valid(messages: Sequence[BaseMessage]) -> None:
    """Raises AssertionError unless the list obeys the rules of both OpenAI and Anthropic. An empty list is valid.

    System messages lead, and a user message follows them. Each tool call has an id of its own and exactly one result,
    before any other message. No user or assistant message is empty.
    """
    conversation = list(dropwhile(lambda message: isinstance(message, SystemMessage), messages))
    used: set[str] = set()
    waiting: set[str] = set()

    require = partial(_require, messages)
    require(not conversation or isinstance(conversation[0], HumanMessage), "it does not open with a user message")
    for index, message in enumerate(conversation, start=len(messages) - len(conversation)):
        if isinstance(message, ToolMessage):
            require(message.tool_call_id in waiting, f"message {index} is a result without its call")
            waiting.remove(message.tool_call_id)
            continue
        require(not waiting, f"calls {sorted(waiting)} have no result before message {index}")
        require(not isinstance(message, SystemMessage), f"message {index} is a system message inside the conversation")
        # Clients send a call whose arguments did not parse, too, so it needs a result like any other.
        for call in [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []:
            require(call["id"], f"message {index} has a call without an id")
            require(call["id"] not in used, f"message {index} repeats the call id {call['id']!r}")
            used.add(call["id"])
            waiting.add(call["id"])
        require(waiting or _has_content(message), f"message {index} is empty")
    require(not waiting, f"calls {sorted(waiting)} have no result")


def _has_content(message: BaseMessage) -> bool:
    return bool(message.text.strip()) or any(block["type"] != "text" for block in message.content_blocks)


def assert_accepted_everywhere(messages: Sequence[BaseMessage]) -> None:
    """`assert_valid`, and the rules of the other providers and of chat templates that need alternating roles.

    The turn under way, from the last user message on, may hold its own provider's blocks. Earlier turns may not.
    Whether a thinking block still fits its prompt is for `ThinkingModel` to check.
    """
    assert_valid(messages)
    live = max((index for index, message in enumerate(messages) if message.type == "human"), default=0)
    expected = "human"
    for index, message in enumerate(messages):
        calls = message.tool_calls if isinstance(message, AIMessage) else []
        if message.type in ("human", "ai"):
            _require(messages, message.type == expected, f"message {index} breaks the alternation of roles")
            expected = "human" if message.type == "ai" and not calls else "ai"
        _require(messages, not re.search(r"[\s<|\\/>]", message.name or ""), f"message {index} has an invalid name")
        _require(messages, not getattr(message, "invalid_tool_calls", ()), f"message {index} has a malformed call")
        if index < live and message.type == "ai":
            foreign = [block for block in _blocks(message) if block.keys() - {"cache_control"} != {"type", "text"}]
            _require(messages, not foreign, f"message {index} holds blocks that only one provider accepts")
            ids_fit = all(re.fullmatch(r"[\w.:-]{1,40}", call["id"]) for call in calls)
            _require(messages, ids_fit, f"message {index} has a call id that some providers refuse")
    blocks = [block for message in messages for block in _blocks(message)]
    _require(messages, sum("cache_control" in block for block in blocks) <= 4, "it has more than 4 cache marks")
    _require(messages, sum(len(str(block)) for block in blocks) <= 20_000_000, "it is larger than 20 MB")


def _blocks(message: BaseMessage) -> list[dict]:
    return [] if isinstance(message.content, str) else [block for block in message.content if isinstance(block, dict)]


def _require(messages: Sequence[BaseMessage], condition: object, problem: str) -> None:
    if not condition:
        listing = "\n".join(f"  {index}: {message!r:.200}" for index, message in enumerate(messages))
        raise AssertionError(f"Invalid message list: {problem}.\n{listing}")
