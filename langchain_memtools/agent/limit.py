"""The last model call of a turn that has used up its iterations."""

from typing import Any, cast

from langchain.agents.middleware.types import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage

from langchain_memtools.conversations.repair import calls_of, without_calls
from langchain_memtools.turns.request import closing_messages

_NO_ANSWER = "I reached the limit on steps for this request before I could finish."


def closing_request(request: ModelRequest[Any]) -> ModelRequest[Any]:
    # Structured output goes too, since it may force a tool call.
    messages = cast(list[AnyMessage], closing_messages(request.messages))
    return request.override(tools=[], tool_choice=None, response_format=None, messages=messages)


def closing_response(response: ModelResponse[Any]) -> ModelResponse[Any]:
    """A model may call a tool that it was not offered, or only think."""
    reply = next((message for message in response.result if isinstance(message, AIMessage)), AIMessage(""))
    reply = without_calls(reply) if calls_of(reply) else reply
    return ModelResponse([reply if reply.text.strip() else reply.model_copy(update={"content": _NO_ANSWER})])
