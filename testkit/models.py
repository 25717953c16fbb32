"""A chat model that follows a script and records what it was sent."""

import json
import re
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import PrivateAttr

Reply: TypeAlias = str | AIMessage | BaseException | Callable[[Any], "Reply"]


def calls(name: str, /, **args: Any) -> AIMessage:
    """A reply that calls one tool, under a new call id."""
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call_{uuid.uuid4().hex[:16]}"}])


def words(text: str) -> list[str]:
    """The pieces in which a text is streamed; joined, they are the text."""
    return re.findall(r"\S+\s*|\s+", text)


def halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]


class Script:
    """Replies in order, or one function for every request. A function gets the request; an exception is raised."""

    def __init__(self, replies: Iterable[Reply] | Callable[[Any], Reply]) -> None:
        self._replies = replies if callable(replies) else deque(replies)

    def reply_to(self, request: Any) -> AIMessage:
        try:
            reply = self._replies if callable(self._replies) else self._replies.popleft()
        except IndexError:
            raise AssertionError("The model was called more often than its script has replies.") from None
        while callable(reply):
            reply = reply(request)
        if isinstance(reply, BaseException):
            raise reply
        # A copy, because LangChain writes the run's id into the message.
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)


class ScriptedModel(BaseChatModel):
    """`ScriptedModel([calls("search", query="tea"), "Found it."])`, or `ScriptedModel(lambda messages: "Hello.")`."""

    _script: Script = PrivateAttr()
    _calls: list[tuple[list[BaseMessage], dict[str, Any]]] = PrivateAttr(default_factory=list)

    def __init__(self, script: Iterable[Reply] | Callable[[list[BaseMessage]], Reply], **fields: Any) -> None:
        super().__init__(**fields)
        self._script = Script(script)

    @property
    def requests(self) -> list[list[BaseMessage]]:
        """The messages of each call, as they were at the time."""
        return [messages for messages, _ in self._calls]

    @property
    def options(self) -> list[dict[str, Any]]:
        """The keyword arguments of each call, such as `tools` (OpenAI's schemas) and `tool_choice`."""
        return [options for _, options in self._calls]

    @property
    def bound_tools(self) -> list[list[str]]:
        """The names of the tools offered in each call."""
        return [[tool["function"]["name"] for tool in options.get("tools", ())] for options in self.options]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **options)

    def _generate(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any):
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, options))])

    def _stream(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any):
        reply = self._reply(messages, options)
        for chunk in _chunks(reply):
            chunk.id = reply.id
            yield ChatGenerationChunk(message=chunk)

    def _reply(self, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        # One append here and one popleft in the script: both are atomic, so threads can share a model.
        self._calls.append(([message.model_copy(deep=True) for message in messages], options))
        return self._script.reply_to(messages)


def _chunks(reply: AIMessage) -> Iterator[AIMessageChunk]:
    for piece in words(reply.content) if isinstance(reply.content, str) else [reply.content]:
        yield AIMessageChunk(piece)
    for index, call in enumerate([*reply.tool_calls, *reply.invalid_tool_calls]):
        head, tail = halves(json.dumps(call["args"]) if isinstance(call["args"], dict) else call["args"] or "")
        opening = tool_call_chunk(name=call["name"], id=call["id"], args=head, index=index)
        yield AIMessageChunk("", tool_call_chunks=[opening])
        yield AIMessageChunk("", tool_call_chunks=[tool_call_chunk(args=tail, index=index)])
    yield AIMessageChunk(
        "",
        chunk_position="last",
        additional_kwargs=reply.additional_kwargs,
        response_metadata=reply.response_metadata,
        usage_metadata=reply.usage_metadata,
    )
