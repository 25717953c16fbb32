"""Places a cache mark where the next turn can use it.

Anthropic and Bedrock write to their cache only at a mark. Their caching middleware marks the end of the request, but
that prefix holds the recalled text, which is not sent again, so no later turn would ever match it.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

from langchain.agents.middleware.types import ModelRequest

_MOST_MARKS = 4


class _MarkingRequest(ModelRequest[Any]):
    """Later middleware turns caching on through `override`, which is when we learn that it is on, and for how long."""

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        request = super().override(**overrides)
        return request if "cache_control" in self.model_settings else _marked(request)


def with_cache_mark(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """If caching is turned on, by now or by later middleware, the request gets a mark just before the recalled text."""
    return _marked(_MarkingRequest(**_fields(request)))


def _fields(request: ModelRequest[Any]) -> dict[str, Any]:
    return {field.name: getattr(request, field.name) for field in dataclasses.fields(ModelRequest)}


def _marked(request: ModelRequest[Any]) -> ModelRequest[Any]:
    if not (control := request.model_settings.get("cache_control")):
        return request
    messages = list(request.messages)
    recalled = [n for n, m in enumerate(messages) if m.type == "human" and m.text.startswith("<recalled_memory>")]
    # One mark is left for the end of the request.
    if not recalled or not recalled[-1] or sum(map(_is_marked, _parts(request))) + 2 > _MOST_MARKS:
        return request
    last = messages[recalled[-1] - 1]
    if last.type != "ai":
        return request
    text = {"type": "text", "text": str(last.text)}
    if hasattr(request.model, "create_cache_point"):  # Bedrock's Converse API, where a mark is a block of its own
        lasting = {"ttl": control["ttl"]} if control.get("ttl", "5m") != "5m" else {}
        content = [text, {"cachePoint": {"type": "default", **lasting}}]
    else:
        content = [text | {"cache_control": {key: control[key] for key in ("type", "ttl") if key in control}}]
    # Bedrock's client would rewrite the blocks of a reply that names another provider.
    messages[recalled[-1] - 1] = last.model_copy(update={"content": content, "response_metadata": {}})
    return dataclasses.replace(request, messages=messages)


def _parts(request: ModelRequest[Any]) -> Iterator[object]:
    for tool in request.tools:
        yield getattr(tool, "extras", tool)
    for message in (request.system_message, *request.messages):
        if message is not None and isinstance(message.content, list):
            yield from message.content


def _is_marked(part: object) -> bool:
    return isinstance(part, dict) and (
        "cache_control" in part or "cachePoint" in part or _is_marked(part.get("extras"))
    )
