"""The requests that OpenAI and Anthropic answer with 400. Written from their known rules, not checked against them."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from testkit.provider_thinking import Signer

Json = dict[str, Any]

COMBINATORS = {"anyOf", "oneOf", "allOf"}
NOT_IN_STRICT_SCHEMAS = {"oneOf", "allOf", "not", "if", "patternProperties", "propertyNames", "dependentRequired"}
OPENAI_ROLES = {"system", "developer", "user", "assistant", "tool"}
OPENAI_PARTS = {"text", "image_url", "input_audio", "file", "refusal"}
ANTHROPIC_BLOCKS = {"text", "image", "document", "tool_use", "tool_result", "thinking", "redacted_thinking"}
ANTHROPIC_BLOCKS |= {"server_tool_use", "web_search_tool_result"}


class HttpError(Exception):
    """An error response. Put one in a server's script to have it fail: `HttpError(429)`."""

    def __init__(self, status: int, message: str = "Scripted failure") -> None:
        super().__init__(message)
        self.status = status


def require(condition: object, problem: str) -> None:
    if not condition:
        raise HttpError(400, problem)


def check_openai_chat(body: Json) -> None:
    require(body.get("messages"), "messages is empty")
    waiting: set[str] = set()
    for message in body["messages"]:
        _check_openai_message(message)
        if message["role"] == "tool":
            require(message.get("tool_call_id") in waiting, "a tool message is a result without its call")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, f"calls without a result: {sorted(waiting)}")
            waiting = {call["id"] for call in message.get("tool_calls") or ()}
            require(len(waiting) == len(message.get("tool_calls") or ()), "tool call ids must be unique")
    require(not waiting, f"calls without a result: {sorted(waiting)}")

    require("tools" not in body or 0 < len(body["tools"]) <= 128, "tools must hold 1 to 128 items")
    for option in ("tool_choice", "parallel_tool_calls"):
        require(option not in body or "tools" in body, f"{option} is only allowed with tools")
    for tool in body.get("tools", ()):
        _check_openai_schema(tool["function"], "parameters")
    if output_format := body.get("response_format", {}).get("json_schema"):
        _check_openai_schema(output_format, "schema")


def check_alternation(messages: list[Json]) -> None:
    """The rule in the chat templates of Gemma 3 and Mistral, for messages in OpenAI's form."""
    spoken = [m["role"] for m in messages if m["role"] in ("user", "assistant") and not m.get("tool_calls")]
    require(all(role == ("user", "assistant")[n % 2] for n, role in enumerate(spoken)), "roles must alternate")


def check_size(body: Json, megabytes: int) -> None:
    require(len(json.dumps(body)) <= megabytes * 1_000_000, f"the request is larger than {megabytes} MB")


def check_thinking(preamble: object, messages: list[Json], signature_of: Callable[[Json], str | None]) -> Signer:
    """`signature_of` gives None for a block that is not thinking. The signer that is returned can sign the reply."""
    signer = Signer(unmarked(preamble))
    for message in messages:
        for block in unmarked(_blocks(message["content"])):
            if (signature := signature_of(block)) is None:
                signer.read([message["role"], block])
            else:
                require(signature, "a thinking block needs its signature")
                require(signer.accepts(signature), "a thinking block is bound to a different conversation")
    return signer


def check_anthropic_thinking(body: Json) -> Signer:
    def signature_of(block: Json) -> str | None:
        return {"thinking": block.get("signature", ""), "redacted_thinking": block.get("data", "")}.get(block["type"])

    return check_thinking([body.get("system"), body.get("tools")], body["messages"], signature_of)


def unmarked(part: Any) -> Any:
    """Cache marks may move without changing a prompt."""
    if isinstance(part, list):
        return [unmarked(item) for item in part if not (isinstance(item, dict) and "cachePoint" in item)]
    if isinstance(part, dict):
        return {key: unmarked(value) for key, value in part.items() if key != "cache_control"}
    return part


def anthropic_prompt(body: Json) -> list[Json]:
    """Tools, system prompt and messages as one list of blocks. A mark on the request counts as one on its end."""
    blocks = [*body.get("tools", ()), *_blocks(body.get("system"))]
    blocks += [block for message in body["messages"] for block in _blocks(message["content"])]
    return [*blocks[:-1], blocks[-1] | {"cache_control": body["cache_control"]}] if "cache_control" in body else blocks


def check_openai_embedding_inputs(inputs: list[str | list[int]]) -> None:
    require(0 < len(inputs) <= 2048, "input must hold 1 to 2048 items")
    require(all(inputs), "an input is empty")
    for item in inputs:
        tokens = len(item) // 4 if isinstance(item, str) else len(item)
        require(tokens <= 8192, "an input is longer than 8192 tokens")


def check_anthropic_messages(body: Json) -> None:
    require("max_tokens" in body, "max_tokens is required")
    require(body.get("messages"), "messages is empty")
    require(body["messages"][0]["role"] == "user", "the first message must have the user role")
    for message in body["messages"]:
        require(message["role"] in ("user", "assistant"), f"unexpected role {message['role']!r}")
        is_prefill = message is body["messages"][-1] and message["role"] == "assistant"
        require(message["content"] or is_prefill, "a message has empty content")
    blocks = [block for message in body["messages"] for block in _blocks(message["content"])]
    blocks += _blocks(body.get("system"))
    for block in blocks:
        _check_anthropic_block(block)
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    require(len(ids) == len(set(ids)), "tool_use ids must be unique")
    _check_anthropic_pairs(body["messages"])

    tools = body.get("tools", [])
    require(tools or "tool_choice" not in body, "tool_choice is only allowed with tools")
    require(len({tool["name"] for tool in tools}) == len(tools), "tool names must be unique")
    marks = [block["cache_control"].get("ttl", "5m") for block in anthropic_prompt(body) if "cache_control" in block]
    require(len(marks) <= 4, "more than 4 blocks have cache_control")
    require(marks == sorted(marks), "a cache_control of 1h must not come after one of 5m")
    check_size(body, megabytes=32)
    check_anthropic_thinking(body)
    for tool in tools:
        _check_name(tool["name"], longest=128)
        _check_root(tool["input_schema"])
        for key in tool["input_schema"].get("properties", ()):
            require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), f"invalid property key {key!r}")
        if tool.get("strict"):
            for schema in _subschemas(tool["input_schema"]):
                _check_closed(schema)


def _check_openai_message(message: Json) -> None:
    require(message["role"] in OPENAI_ROLES, f"unexpected role {message['role']!r}")
    require(message.get("tool_calls") != [], "tool_calls is an empty array")
    require(message.get("content") not in (None, []) or message.get("tool_calls"), "a message has no content")
    require(re.fullmatch(r"[^\s<|\\/>]+", message.get("name", "unnamed")), "invalid message name")
    for part in _blocks(message.get("content")):
        require(part.get("type") in OPENAI_PARTS, f"unexpected content type {part.get('type')!r}")
        require(message["role"] == "user" or part["type"] in ("text", "refusal"), "only a user may send attachments")
    for call in message.get("tool_calls") or ():
        require(call.get("id"), "a tool call has no id")
        require(len(call["id"]) <= 40, "a tool call id is too long")
        require(isinstance(call["function"].get("arguments"), str), "a tool call's arguments must be a string")
        _check_name(call["function"]["name"], longest=64)


def _check_openai_schema(definition: Json, key: str) -> None:
    _check_name(definition["name"], longest=64)
    if key not in definition:
        return
    _check_root(definition[key])
    for schema in _subschemas(definition[key]):
        require(not _allows(schema, "array") or "items" in schema, "an array schema has no items")
        if definition.get("strict"):
            _check_closed(schema)
            require(schema.keys() & {"type", "anyOf", "$ref"}, "a strict schema must have a type")
            require("$ref" not in schema or len(schema) == 1, "$ref cannot have keywords beside it")
            unsupported = sorted(schema.keys() & NOT_IN_STRICT_SCHEMAS)
            require(not unsupported, f"not permitted in a strict schema: {unsupported}")
            mismatched = sorted(set(schema.get("properties", ())) ^ set(schema.get("required", ())))
            require(not mismatched, f"a strict schema must list exactly its properties as required: {mismatched}")


def _check_anthropic_block(block: Json) -> None:
    require(block.get("type") in ANTHROPIC_BLOCKS, f"unexpected content type {block.get('type')!r}")
    if block["type"] == "text":
        require(block["text"].strip(), "text content must hold more than whitespace")
        require(block.keys() <= {"type", "text", "cache_control", "citations"}, "a text block has extra fields")
    elif block["type"] == "tool_use":
        require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"] or ""), f"invalid tool_use id {block['id']!r}")
        require(isinstance(block["input"], dict), "a tool_use input must be an object")
    elif block["type"] == "tool_result":
        require(block.get("content") or not block.get("is_error"), "an error result has empty content")
        for inner in block["content"] if isinstance(block.get("content"), list) else ():
            _check_anthropic_block(inner)


def _check_anthropic_pairs(messages: list[Json]) -> None:
    waiting: set[str] = set()
    for _, turn in groupby(messages, key=lambda message: message["role"]):  # neighbours of one role count as one
        blocks = [block for message in turn for block in _blocks(message["content"])]
        for block in blocks:
            if block["type"] == "tool_result":
                require(block["tool_use_id"] in waiting, "a tool_result is a result without its call")
                waiting.remove(block["tool_use_id"])
            else:
                require(not waiting, f"calls without a result right after them: {sorted(waiting)}")
        require(not waiting, f"calls without a result: {sorted(waiting)}")
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
    require(not waiting, f"calls without a result: {sorted(waiting)}")


def _check_name(name: str, longest: int) -> None:
    require(re.fullmatch(r"[a-zA-Z0-9_-]+", name) and len(name) <= longest, f"invalid tool name {name!r}")


def _check_root(schema: Json) -> None:
    require(schema.get("type") == "object" and not schema.keys() & COMBINATORS, "the root schema must be an object")


def _check_closed(schema: Json) -> None:
    closed = not _allows(schema, "object") or schema.get("additionalProperties") is False
    require(closed, "an open object in a strict schema: additionalProperties must be false")


def _allows(schema: Json, kind: str) -> bool:
    declared = schema.get("type")
    return kind in declared if isinstance(declared, list) else kind == declared


def _subschemas(schema: Json) -> Iterator[Json]:
    yield schema
    children = [schema.get("items"), schema.get("additionalProperties")]
    children += [child for key in ("properties", "$defs") for child in schema.get(key, {}).values()]
    children += [child for key in COMBINATORS for child in schema.get(key, ())]
    for child in children:
        if isinstance(child, dict):
            yield from _subschemas(child)


def _blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if content and isinstance(content, str) else list(content or ())
