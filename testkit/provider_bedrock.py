"""A strict loopback server for Bedrock's Converse API, with the rules of Claude and of Llama. It does not stream."""

import re
from typing import Any

from langchain_aws import ChatBedrockConverse

from testkit.provider_rules import Json, check_size, check_thinking, require
from testkit.provider_thinking import Signer
from testkit.providers import API_KEY, Provider, Response


class BedrockServer(Provider):
    model_in_path = True

    def __init__(self) -> None:
        super().__init__()
        self.routes = {"/converse": self._converse}

    def chat_model(self, model: str = "us.anthropic.claude-sonnet-4-6", **options: Any) -> ChatBedrockConverse:
        # With keys and a region given, the client looks nowhere else for them.
        keys = {"aws_access_key_id": API_KEY, "aws_secret_access_key": API_KEY, "region_name": "us-east-1"}
        return ChatBedrockConverse(model=model, base_url=self.url, disable_streaming=True, **keys, **options)

    def _converse(self, body: Json) -> Response:
        reply = self._reply(body, _check)
        thought = {"reasoningText": {"text": "Let me see.", "signature": _check_thinking(body).sign()}}
        content: list[Json] = [{"reasoningContent": thought}] if self.thinks else []
        content += [{"text": reply.text}] if reply.text else []
        for call in reply.tool_calls:
            content.append({"toolUse": {"toolUseId": call["id"], "name": call["name"], "input": call["args"]}})
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": "tool_use" if reply.tool_calls else "end_turn",
            "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
            "metrics": {"latencyMs": 1},
        }


def _check_thinking(body: Json) -> Signer:
    return check_thinking([body.get("system"), body.get("toolConfig")], body["messages"], _signature)


def _signature(block: Json) -> str | None:
    if "reasoningContent" not in block:
        return None
    return block["reasoningContent"].get("reasoningText", {}).get("signature", "")


def _check(body: Json) -> None:
    check_size(body, megabytes=20)
    _check_thinking(body)
    waiting: list[str] = []
    for place, message in enumerate(body["messages"]):
        content = message["content"]
        require(message["role"] == ("user", "assistant")[place % 2], "roles must alternate")
        require(content and all(text.strip() for text in _of(content, "text")), "a text block is blank")
        results = [result["toolUseId"] for result in _of(content, "toolResult")]
        require(sorted(results) == sorted(waiting), "each toolUse needs exactly one toolResult")
        require(not (results and _of(content, "text")), "text and tool results cannot be in the same turn")
        waiting = [use["toolUseId"] for use in _of(content, "toolUse")]
        require(all(re.fullmatch(r"[\w.:-]{1,64}", call) for call in waiting), "invalid toolUseId")
        require(not waiting or "toolConfig" in body, "toolConfig must be defined when using toolUse blocks")
    blocks = [block for message in body["messages"] for block in message["content"]]
    blocks += [*body.get("system", ()), *body.get("toolConfig", {}).get("tools", ())]
    for kind, most in {"image": 20, "document": 5, "cachePoint": 4}.items():
        require(len(_of(blocks, kind)) <= most, f"more than {most} {kind} blocks")


def _of(blocks: list[Json], kind: str) -> list[Any]:
    return [block[kind] for block in blocks if kind in block]
