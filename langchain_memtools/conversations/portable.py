"""Turns an earlier turn into a form that every provider accepts, whichever one wrote it.

It does not depend on the model that will be called: a fallback or a later middleware may choose another.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langchain_memtools.conversations.attachments import Block, is_attachment, placeholder
from langchain_memtools.conversations.repair import calls_of, is_blank
from langchain_memtools.conversations.tool_text import as_text

_CALL_ID = re.compile(r"[a-zA-Z0-9_.:-]{1,40}")
_NOT_IN_TOOL_NAMES = re.compile(r"[^a-zA-Z0-9_-]")
_NOT_IN_SPEAKERS = re.compile(r"[\s<|\\/>]+")
# From these, OpenAI's client rebuilds items that only the provider that made them accepts.
_REPLAYED = ("reasoning", "tool_outputs", "audio", "tool_calls", "function_call", "__openai_function_call_ids__")


def portable(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """What was said, attached, called and returned. A message that needs no change comes back as the same object.

    Reasoning is left out, since it is valid only after the exact prompt that led to it. So are a provider's own
    blocks, such as its web searches, and cache marks, of which a request may hold only four.
    """
    converted = (_portable(with_accepted_fields(message)) for message in messages)
    return [message for message in converted if message.type != "ai" or calls_of(message) or not is_blank(message)]


def with_accepted_fields(message: BaseMessage) -> BaseMessage:
    """Mends what a provider refuses even in the turn under way, and leaves reasoning as it is."""
    changes: dict[str, Any] = {}
    if message.name:
        changes["name"] = _NOT_IN_SPEAKERS.sub("_", message.name)
    if isinstance(message, ToolMessage) and message.status == "error" and is_blank(message):
        changes["content"] = "(empty)"
    if isinstance(message, AIMessage) and (calls := calls_of(message)):
        # Some clients leave out a call whose arguments are not JSON, but still send its result.
        changes |= {"tool_calls": [_accepted_call(call) for call in calls], "invalid_tool_calls": []}
    return _changed(message, changes)


def _accepted_call(call: Any) -> dict[str, Any]:
    name = _NOT_IN_TOOL_NAMES.sub("_", call["name"] or "unnamed")[:64]
    arguments = call["args"] if isinstance(call["args"], dict) else {}
    return {"name": name, "args": arguments, "id": call["id"], "type": "tool_call"}


def _portable(message: BaseMessage) -> BaseMessage:
    changes: dict[str, Any] = {}
    if isinstance(message, AIMessage):
        if isinstance(message.content, list) and not all(map(_is_plain_text, message.content)):
            changes["content"] = "".join(map(_said, message.content))
        if message.tool_calls:
            changes["tool_calls"] = [{**call, "id": _short_id(call["id"] or "")} for call in message.tool_calls]
        if message.additional_kwargs:
            changes["additional_kwargs"] = _without(message.additional_kwargs, *_REPLAYED)
        if str(message.response_metadata.get("id")).startswith("resp_"):
            # With `use_previous_response_id`, OpenAI would use its own copy of the conversation in place of ours.
            changes["response_metadata"] = _without(message.response_metadata, "id")
        if "content" in changes and "output_version" in message.response_metadata:
            # It tells a client to expect blocks.
            metadata = changes.get("response_metadata", message.response_metadata)
            changes["response_metadata"] = _without(metadata, "output_version")
        return _changed(message, changes)
    if isinstance(message, ToolMessage):
        changes["tool_call_id"] = _short_id(message.tool_call_id)
    if isinstance(message.content, list):
        blocks = [_given(block) for block in message.content if isinstance(block, str) or "cachePoint" not in block]
        changes["content"] = blocks if blocks or not message.content else "(empty)"
    return _changed(message, changes)


def _is_plain_text(block: Block) -> bool:
    return isinstance(block, dict) and block.keys() == {"type", "text"} and block["type"] == "text"


def _said(block: Block) -> str:
    if isinstance(block, str):
        return block
    if is_attachment(block):  # most providers take none from the assistant
        return placeholder(block)
    return str(block.get("text" if block.get("type") in ("text", "output_text") else "refusal") or "")


def _given(block: Block) -> Block:
    """A block of a user's message or of a tool's result."""
    if isinstance(block, str):
        return {"type": "text", "text": block}
    block = _without(block, "cache_control")
    if isinstance(block.get("extras"), dict):
        block["extras"] = _without(block["extras"], "cache_control")
    kind, source = block.get("type"), block.get("source")
    if kind in ("json", "search_result"):  # Bedrock's and Anthropic's own
        return {"type": "text", "text": as_text(_without(block, "type"))}
    if kind == "document" and isinstance(source, dict) and source.get("type") in ("base64", "url"):
        return dict(HumanMessage([block]).content_blocks[0])  # Anthropic's form of a file, which others refuse
    return block


def _short_id(call_id: str) -> str:
    if _CALL_ID.fullmatch(call_id):
        return call_id
    return "call_" + hashlib.sha256(call_id.encode("utf-8", "replace")).hexdigest()[:24]


def _without(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def _changed(message: BaseMessage, changes: dict[str, Any]) -> BaseMessage:
    same = all(getattr(message, field) == value for field, value in changes.items())
    return message if same else message.model_copy(update=changes)
