"""The last step for any list of messages that goes to a model: roles that alternate, and a size that is accepted."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage

from langchain_memtools.conversations.attachments import within_limits
from langchain_memtools.conversations.repair import calls_of, note
from langchain_memtools.prompts import MARKERS

_FILLER = "memtools_filler"
_OPENING_MARKERS = tuple(f"<{marker}>" for marker in MARKERS)


def sendable(messages: Sequence[BaseMessage], model: object = None) -> list[BaseMessage]:
    """Valid turns, as one list for `model`. With None, it suits any provider."""
    return within_limits(alternating(messages), model)


def alternating(messages: Sequence[BaseMessage], answered: bool = False) -> list[BaseMessage]:
    """Adds fillers so that, leaving out calls and results, the user and the assistant take turns.

    The chat templates of Gemma and Mistral refuse anything else. With `answered`, a user message can follow the list.
    """
    filled: list[BaseMessage] = []
    awaits_reply = False
    for message in messages:
        if message.type == "human":
            if awaits_reply:
                filled.append(_reply_to(filled[-1]))
            awaits_reply = True
        elif message.type == "ai":
            if not awaits_reply:
                filled.append(_as_filler(note("Go on.")))
            awaits_reply = bool(calls_of(message))
        filled.append(message)
    return [*filled, _reply_to(filled[-1])] if answered and awaits_reply else filled


def is_filler(message: BaseMessage) -> bool:
    """Whether `alternating` added it. Nobody said it, so it is never saved."""
    return _FILLER in message.response_metadata


def _reply_to(last: BaseMessage) -> BaseMessage:
    from_program = last.type == "human" and last.text.startswith(_OPENING_MARKERS)
    return _as_filler(AIMessage("Understood." if from_program else "(No reply yet.)"))


def _as_filler(message: BaseMessage) -> BaseMessage:
    message.response_metadata[_FILLER] = True
    return message
