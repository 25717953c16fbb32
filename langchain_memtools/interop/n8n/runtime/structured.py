"""n8n's Structured Output Parser."""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, ToolException
from referencing import Registry

from langchain_memtools.interop.n8n.runtime.values import get, logger, to_json

TOOL_NAME = "format_final_json_response"
_FENCE = re.compile(r"^[ \t]*```(?:json)?\s*$(.*?)^[ \t]*```\s*$", re.DOTALL | re.MULTILINE)
_ALLOW_MORE = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf")
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


class _AnswerTool(BaseTool):
    """Runs only when the call did not end the turn, to tell the model why."""

    problem: Callable[[dict[str, Any]], str | None]

    def _run(self, /, **arguments: Any) -> str:
        raise ToolException(self.problem(arguments) or "Call this tool alone, once the other tools have answered.")


class StructuredOutput(AgentMiddleware):
    """The model answers through a tool. A valid answer ends the turn, and is remembered as JSON text as in n8n.

    LangChain's own `response_format` does not check an answer against a JSON Schema.
    """

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        self._validator = Draft7Validator(schema, registry=Registry())  # an empty registry fetches no remote $ref
        fields = schema.get("properties", {}) if schema.get("type") == "object" else {}
        # A tool's arguments are an object, and Anthropic allows only plain names at its top level.
        fits_a_tool = bool(fields) and all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name in fields)
        self._has_output_field = fits_a_tool and "output" in fields
        wrapped = {"type": "object", "properties": {"output": schema}, "required": ["output"]}
        self.tools = [
            _AnswerTool(
                name=TOOL_NAME,
                description="Gives your final answer. Always answer through this tool, once, when you have finished.",
                args_schema=schema if fits_a_tool else wrapped,
                problem=lambda arguments: self._problem(self._unwrap(arguments)),
                handle_tool_error=True,
            )
        ]

    def wrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._finish(handler(self._insist(request)))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return self._finish(await handler(self._insist(request)))

    def _insist(self, request: ModelRequest) -> ModelRequest:
        return request.override(tool_choice="any") if request.tools and request.tool_choice is None else request

    def _unwrap(self, answer: Any) -> Any:
        """n8n has models put the answer under "output", and prompts written for it still ask for that."""
        is_wrapped = isinstance(answer, dict) and set(answer) == {"output"} and not self._has_output_field
        return answer["output"] if is_wrapped else answer

    def _problem(self, answer: Any) -> str | None:
        error = best_match(self._validator.iter_errors(answer))
        return None if error is None else f"The answer does not fit the schema at {error.json_path}: {error.message}"

    def _finish(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        reply = response.result[-1]
        if not isinstance(reply, AIMessage) or [call["name"] for call in reply.tool_calls] not in ([], [TOOL_NAME]):
            return response
        answer = self._unwrap(reply.tool_calls[0]["args"] if reply.tool_calls else _parsed(reply.text))
        if answer is None or self._problem(answer):
            if not reply.tool_calls:
                logger.warning("The model's answer does not fit the output schema, so the output is its text.")
            return response
        answer = _only_declared(answer, self._schema)
        final = AIMessage(to_json({"output": answer}), id=reply.id, usage_metadata=reply.usage_metadata)
        return replace(response, result=[final], structured_response=answer)


def _parsed(reply: str) -> Any:
    """The JSON that a reply is, or that it has in a code fence."""
    fenced = _FENCE.search(reply)
    for candidate in (reply, fenced[1] if fenced else reply.strip().removeprefix("```json").strip("`")):
        with suppress(ValueError):
            return json.loads(candidate)
    return None


def _only_declared(value: Any, schema: Any) -> Any:
    """n8n drops the keys that an object's schema neither names nor allows."""
    if isinstance(value, list):
        return [_only_declared(entry, get(schema, "items")) for entry in value]
    fields = get(schema, "properties")
    if not isinstance(value, dict) or not fields:
        return value
    is_open = any(schema.get(keyword, False) is not False for keyword in _ALLOW_MORE)
    return {key: _only_declared(entry, fields.get(key)) for key, entry in value.items() if is_open or key in fields}


def example_schema(example: Any, all_required: bool = False) -> dict[str, Any]:
    """The JSON Schema of data that is like the example."""
    if isinstance(example, dict):
        properties = {key: example_schema(value, all_required) for key, value in example.items()}
        return {"type": "object", "properties": properties, **({"required": list(example)} if all_required else {})}
    if isinstance(example, list):
        return {"type": "array", "items": example_schema(example[0], all_required) if example else {}}
    return {"type": _TYPES[type(example)]} if type(example) in _TYPES else {}
