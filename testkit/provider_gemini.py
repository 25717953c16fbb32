"""A strict loopback server for Gemini's `generateContent`. It does not stream."""

import base64
from itertools import pairwise
from typing import Any

from langchain_google_genai import ChatGoogleGenerativeAI

from testkit.provider_rules import Json, check_size, require
from testkit.providers import API_KEY, Provider, Response

SIGNATURE = base64.b64encode(b"signed by Gemini").decode()


class GeminiServer(Provider):
    model_in_path = True

    def __init__(self) -> None:
        super().__init__()
        self.routes = {":generateContent": self._generate}

    def chat_model(self, model: str = "gemini-3-flash-preview", **options: Any) -> ChatGoogleGenerativeAI:
        address = {"base_url": self.url, "api_key": API_KEY, "vertexai": False, "max_retries": 1}
        return ChatGoogleGenerativeAI(model=model, **address, **options)

    def _generate(self, body: Json) -> Response:
        reply = self._reply(body, _check)
        parts: list[Json] = [{"text": reply.text}] if reply.text else []
        parts += [{"functionCall": {"name": call["name"], "args": call["args"]}} for call in reply.tool_calls]
        if self.thinks:
            parts[-len(reply.tool_calls) or -1]["thoughtSignature"] = SIGNATURE
            parts.insert(0, {"text": "Let me see.", "thought": True})
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


def _check(body: Json) -> None:
    contents = body["contents"]
    check_size(body, megabytes=20)
    require(contents[0]["role"] == contents[-1]["role"] == "user", "a request must start and end with the user")
    for content in contents:
        require(content["parts"] and all(part.get("text") != "" for part in content["parts"]), "a part is empty")
    for before, content in pairwise(contents):
        require(not _parts(content, "functionCall") or before["role"] == "user", "a function call must follow the user")
        matched = len(_parts(before, "functionCall")) == len(_parts(content, "functionResponse"))
        require(matched, "function calls and responses must be equal in number")
    asked = max(n for n, one in enumerate(contents) if one["role"] == "user" and not _parts(one, "functionResponse"))
    for content in contents[asked:]:
        for first in _parts(content, "functionCall")[:1]:
            require(first.get("thoughtSignature"), "a function call of the current turn lacks its thought signature")


def _parts(content: Json, kind: str) -> list[Json]:
    return [part for part in content["parts"] if kind in part]
