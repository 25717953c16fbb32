"""A scripted model that thinks as current Claude models do, and refuses the requests that they refuse."""

import hashlib
import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from testkit.models import ScriptedModel
from testkit.validity import assert_accepted_everywhere


class Signer:
    """Anthropic's rule. A thinking block is signed over the tools and all that came before it, less other thinking.

    Blocks may be removed from the oldest onward, so a signature also names the block that came just before it.
    """

    def __init__(self, *preamble: object) -> None:
        self._digest = hashlib.sha256()
        self._previous: str | None = None
        self.read(preamble)

    def read(self, part: object) -> None:
        self._digest.update(json.dumps(part, sort_keys=True, default=repr).encode())

    def sign(self) -> str:
        return f"{self._digest.hexdigest()[:16]}.{self._previous or ''}"

    def accepts(self, signature: str | None) -> bool:
        own, _, previous = (signature or "").partition(".")
        fits = own == self._digest.hexdigest()[:16] and self._previous in (None, previous)
        self._previous = own
        return fits


class ThinkingModel(ScriptedModel):
    """Each reply has a signed thinking block. A request that a provider would refuse is an AssertionError."""

    def _reply(self, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        assert_accepted_everywhere(messages)
        signer = Signer(options.get("tools", []))
        for index, message in enumerate(messages):
            for block in thinking_in([message]):
                assert signer.accepts(block.get("signature")), f"Message {index} thinks in a different conversation."
            said = [block for block in message.content_blocks if block["type"] not in ("text", "reasoning")]
            signer.read([message.type, message.text, said if message.type != "ai" else message.tool_calls])
        reply = super()._reply(messages, options)
        content = [{"type": "thinking", "thinking": "Let me see.", "signature": signer.sign()}]
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        metadata = {**reply.response_metadata, "model_provider": "anthropic"}
        return reply.model_copy(update={"content": content, "response_metadata": metadata})


def thinking_in(messages: list[BaseMessage]) -> list[dict[str, Any]]:
    blocks = [block for message in messages if isinstance(message.content, list) for block in message.content]
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == "thinking"]
