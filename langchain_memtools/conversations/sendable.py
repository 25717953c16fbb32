"""The last step for any list of messages that goes to a model: roles that alternate, and a size that is accepted."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_memtools.checks import well_formed
from langchain_memtools.conversations.attachments import within_limits
from langchain_memtools.conversations.repair import calls_of
from langchain_memtools.prompts import MARKERS

_FILLER = "memtools_filler"
_OPENING_MARKERS = tuple(f"<{marker}>" for marker in MARKERS)


def sendable(messages: Sequence[BaseMessage], model: object = None) -> list[BaseMessage]:
    """Valid turns, as one list for `model`. With None, it suits any provider."""
    return within_limits(alternating(encodable(messages)), model)


def encodable(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Replaces each half of a broken emoji. No client can send one, so it would fail every later turn too."""
    return [_mended(message) for message in messages]


def _mended(message: BaseMessage) -> BaseMessage:
    if (content := _well_formed_json(message.content)) != message.content:
        message = message.model_copy(update={"content": content})
    if isinstance(message, AIMessage) and (calls := _well_formed_json(message.tool_calls)) != message.tool_calls:
        message = message.model_copy(update={"tool_calls": calls})
    return message


def _well_formed_json(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {_well_formed_json(key): _well_formed_json(each) for key, each in value.items()}
    return [_well_formed_json(each) for each in value] if isinstance(value, list) else value


def alternating(messages: Sequence[BaseMessage], answered: bool = False) -> list[BaseMessage]:
    """Adds fillers and joins replies, so that apart from calls and results the user and the assistant take turns.

    The chat templates of Gemma and Mistral refuse anything else. With `answered`, a user message can follow the list.
    """
    filled: list[BaseMessage] = []
    awaits_reply = False
    for message in messages:
        if message.type == "human":
            if awaits_reply:
                filled.append(_reply_to(filled[-1]))
            awaits_reply = True
        elif isinstance(message, AIMessage):
            if filled and filled[-1].type == "ai":
                message = _joined(filled.pop(), message)
            awaits_reply = bool(calls_of(message))
        filled.append(message)
    return [*filled, _reply_to(filled[-1])] if answered and awaits_reply else filled


def is_filler(message: BaseMessage) -> bool:
    """Whether `alternating` added it. Nobody said it, so it is never saved."""
    return _FILLER in message.response_metadata


def _reply_to(last: BaseMessage) -> AIMessage:
    if last.type == "tool":  # such as a turn that ended on structured output
        text = "(Nothing more was said.)"
    else:
        text = "Understood." if last.text.startswith(_OPENING_MARKERS) else "(No reply yet.)"
    return AIMessage(text, response_metadata={_FILLER: True})


def _joined(first: BaseMessage, second: AIMessage) -> AIMessage:
    """Their reasoning is left out, since it fits only the messages as they were."""
    text = "\n\n".join(filter(None, (first.text, second.text)))
    return AIMessage(text, tool_calls=second.tool_calls, id=second.id, name=second.name)
