"""The last model call of a turn that has used up its iterations."""

from typing import Any

from langchain.agents.middleware.types import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage

from langchain_memtools.conversations.repair import calls_of, is_blank, note, without_calls

_CLOSING = (
    "The limit on tool calls for this turn has been reached. Answer the user now with what you have, "
    "and say plainly what is left undone."
)
_NO_ANSWER = "I reached the limit on steps for this request before I could finish."


def closing_request(request: ModelRequest[Any]) -> ModelRequest[Any]:
    # Structured output goes too, since it may force a tool call.
    return request.override(
        tools=[], tool_choice=None, response_format=None, messages=[*request.messages, note(_CLOSING)]
    )


def closing_response(response: ModelResponse[Any]) -> ModelResponse[Any]:
    """A model may call a tool that it was not offered."""
    reply = next((message for message in response.result if isinstance(message, AIMessage)), AIMessage(""))
    reply = without_calls(reply) if calls_of(reply) else reply
    return ModelResponse([reply.model_copy(update={"content": _NO_ANSWER}) if is_blank(reply) else reply])
