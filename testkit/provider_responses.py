"""A strict loopback server for OpenAI's Responses API. It does not stream."""

import json
import uuid
from typing import Any

from langchain_openai import ChatOpenAI

from testkit.provider_rules import Json, require
from testkit.providers import API_KEY, Provider, Response

_PARTS = {"input_text", "input_image", "input_file", "output_text", "refusal"}


class ResponsesServer(Provider):
    def __init__(self) -> None:
        super().__init__()
        self.routes = {"/v1/responses": self._respond}
        self._outputs: dict[str, list[Json]] = {}

    def chat_model(self, model: str = "gpt-5-mini", **options: Any) -> ChatOpenAI:
        address = {"base_url": f"{self.url}/v1", "api_key": API_KEY, "max_retries": 0}
        return ChatOpenAI(model=model, use_responses_api=True, **address, **options)

    def _check(self, body: Json) -> None:
        items = [*self._outputs.get(body.get("previous_response_id"), ()), *body["input"]]
        ids = [item.get("id") for item in items]
        for output in self._outputs.values():
            made = [item["id"] for item in output]
            if output[0]["type"] == "reasoning" and set(made) & set(ids):
                require(made[0] in ids, "an item was provided without its required reasoning item")
                require(ids[ids.index(made[0]) :][:2] == made[:2], "reasoning lacks its required following item")
        known = {item["id"] for output in self._outputs.values() for item in output}
        require(set(ids) - {None} <= known, "an item with that id was not found")
        calls = [item["call_id"] for item in items if item["type"] == "function_call"]
        results = [item["call_id"] for item in items if item["type"] == "function_call_output"]
        require(sorted(calls) == sorted(results), "each function call needs exactly one output")
        require(all(len(call) <= 64 for call in calls), "a call id is too long")
        for item in items:
            for part in item["content"] if isinstance(item.get("content"), list) else ():
                require(part["type"] in _PARTS and "cache_control" not in part, f"unexpected content {part['type']!r}")

    def _respond(self, body: Json) -> Response:
        reply = self._reply(body, self._check)
        output = [_item("rs", "reasoning", summary=[])] if self.thinks else []
        if self.searches:
            output.append(_item("ws", "web_search_call", status="completed", action={"type": "search", "query": "q"}))
        if reply.text or not reply.tool_calls:
            text = {"type": "output_text", "text": reply.text, "annotations": []}
            output.append(_item("msg", "message", role="assistant", status="completed", content=[text]))
        for call in reply.tool_calls:
            arguments = json.dumps(call["args"])
            output.append(_item("fc", "function_call", call_id=call["id"], name=call["name"], arguments=arguments))
        response_id = f"resp_{uuid.uuid4().hex}"
        self._outputs[response_id] = output
        head = {"id": response_id, "object": "response", "created_at": 0, "model": body["model"], "status": "completed"}
        return {**head, "output": output, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}


def _item(prefix: str, kind: str, **fields: object) -> Json:
    return {"id": f"{prefix}_{uuid.uuid4().hex}", "type": kind, **fields}
