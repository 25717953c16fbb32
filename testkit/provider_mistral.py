"""A strict loopback server for Mistral, whose protocol is OpenAI's with more rules."""

import re
from itertools import pairwise
from typing import Any

from langchain_mistralai import ChatMistralAI

from testkit.provider_rules import Json, require
from testkit.providers import API_KEY, OpenAIServer


class MistralServer(OpenAIServer):
    alternates = True

    def chat_model(self, model: str = "mistral-large-latest", **options: Any) -> ChatMistralAI:
        return ChatMistralAI(model=model, base_url=f"{self.url}/v1", api_key=API_KEY, max_retries=1, **options)

    def _check(self, body: Json) -> None:
        messages = body["messages"]
        require(("tool", "user") not in pairwise(m["role"] for m in messages), "unexpected role 'user' after 'tool'")
        require(messages[-1]["role"] in ("user", "tool"), "the last role must be user or tool")
        for message in messages:
            require(message["content"] or message["role"] != "assistant" or "tool_calls" in message, "an empty reply")
            for call in message.get("tool_calls", ()):
                require(re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]), "a call id must be 9 letters or digits")
        parts = [part for message in messages if isinstance(message["content"], list) for part in message["content"]]
        require(sum(part["type"] == "image_url" for part in parts) <= 8, "more than 8 images")
        super()._check(body | {"messages": [{k: v for k, v in m.items() if v is not None} for m in messages]})
