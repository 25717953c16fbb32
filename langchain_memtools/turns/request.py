"""Puts the parts of a turn together as the messages that a model is sent."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from langchain_memtools.conversations.attachments import within_limits
from langchain_memtools.conversations.conversation import Context
from langchain_memtools.conversations.portable import portable, with_accepted_fields
from langchain_memtools.conversations.repair import calls_of, note, repaired, with_distinct_call_ids
from langchain_memtools.conversations.sendable import alternating, encodable, sendable
from langchain_memtools.conversations.strategies import Strategy

M = TypeVar("M", bound=BaseMessage)
_STAMP = "memtools_prompt"
_CLOSING = (
    "The limit on tool calls for this turn has been reached. Answer the user now with what you have, "
    "and say plainly what is left undone."
)


def request_messages(
    earlier: Context, recalled: str, live: Sequence[BaseMessage], strategy: Strategy, model: object = None
) -> list[BaseMessage]:
    """The earlier turns, what was recalled, and the turn under way.

    What was recalled changes with each turn, so it comes after all that a provider can cache. `model` is None where
    the adapter cannot see it. The list then goes into the caller's own state, so `live` comes back unchanged.
    """
    prefix = [*earlier.messages, HumanMessage(recalled)] if recalled else earlier.messages
    if model is None:
        prefix = with_distinct_call_ids(encodable(prefix), _call_ids(live))
        return [*alternating(within_limits([*prefix, *live])[: len(prefix)], answered=bool(live)), *live]
    own = strategy.for_model(model).fit_live([with_accepted_fields(message) for message in repaired(live)], prefix)
    own = with_distinct_call_ids(own, _call_ids(prefix))
    return _without_stale_reasoning(sendable([*prefix, *own], model), model)


def closing_messages(sent: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages of a last call without tools. Reasoning is left out, as it is valid only with the same tools."""
    return alternating([*portable(sent), note(_CLOSING)])


def stamped(reply: M, sent: Sequence[BaseMessage], model: object) -> M:
    """Notes on a reply which prompt it answered, if it will be sent back in this turn with its provider's own blocks.

    Anthropic refuses a thinking block once anything before it has changed. That happens when old results are cut, or
    when a paused turn is resumed in a process that recalls something else. The stamp lets us notice it first.
    """
    if not _calls_with_own_blocks(reply):
        return reply
    metadata = {**reply.response_metadata, _STAMP: _digests(sent, model)[-1]}
    return reply.model_copy(update={"response_metadata": metadata})


def _calls_with_own_blocks(reply: BaseMessage) -> bool:
    return bool(calls_of(reply)) and portable([reply])[0] is not reply


def _without_stale_reasoning(messages: list[BaseMessage], model: object) -> list[BaseMessage]:
    """Reasoning may only be removed from the oldest onward, so all of it goes up to the last stale reply."""
    stamps = {
        place: message.response_metadata[_STAMP]
        for place, message in enumerate(messages)
        if _STAMP in message.response_metadata and _calls_with_own_blocks(message)
    }
    digests = _digests(messages, model) if stamps else []
    stale = [place for place, stamp in stamps.items() if stamp != digests[place]]
    if not stale:
        return messages
    end = stale[-1] + 1 + len(calls_of(messages[stale[-1]]))
    return alternating([*portable(messages[:end]), *messages[end:]])


def _digests(messages: Sequence[BaseMessage], model: object) -> list[str]:
    """For each place in the list, and for its end, a digest of the model and of what comes before, less reasoning."""
    name = (getattr(model, "profile", None) or {}).get("name")
    running = hashlib.sha256(f"{type(model).__name__} {name}".encode())
    digests = [running.hexdigest()[:16]]
    for message in messages:
        for plain in portable([message]) if message.type != "system" else ():
            running.update(repr((plain.type, plain.content, calls_of(plain))).encode())
        digests.append(running.hexdigest()[:16])
    return digests


def _call_ids(messages: Sequence[BaseMessage]) -> set[str]:
    return {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
