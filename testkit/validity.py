"""What a provider requires of a message list. Shares no code with the package, so that it can judge the package."""

from collections.abc import Sequence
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

    def require(condition: object, problem: str) -> None:
        if not condition:
            listing = "\n".join(f"  {index}: {message!r:.200}" for index, message in enumerate(messages))
            raise AssertionError(f"Invalid message list: {problem}.\n{listing}")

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
