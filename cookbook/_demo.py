"""Lets the programs in this folder run without a key. Only the chat model is ever scripted."""

import json
import os
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

MODEL = "openai:gpt-5-mini"
Script = Callable[[list[BaseMessage]], str | AIMessage]


def chat_model(script: Script) -> BaseChatModel:
    """A real model if OPENAI_API_KEY is set. Otherwise `script`, which gets the messages that a model would."""
    if os.environ.get("OPENAI_API_KEY"):
        print(f"Chat model: {MODEL}\n")
        return init_chat_model(MODEL)
    print("Chat model: scripted, as OPENAI_API_KEY is not set. Everything else is real.\n")
    return ScriptedModel(script=script)


def call(tool: str, /, **args: Any) -> AIMessage:
    """A reply that calls a tool."""
    return AIMessage("", tool_calls=[{"name": tool, "args": args, "id": f"call_{uuid.uuid4().hex[:12]}"}])


def find(pattern: str, messages: Sequence[BaseMessage]) -> str | None:
    """The pattern's first group, from the newest message that matches. A script knows only what it finds this way."""
    return next((match[1] for message in reversed(messages) if (match := re.search(pattern, message.text))), None)


class ScriptedModel(BaseChatModel):
    script: Script

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> "ScriptedModel":
        return self

    def _reply(self, messages: list[BaseMessage]) -> AIMessage:
        reply = self.script(messages)
        return AIMessage(reply) if isinstance(reply, str) else reply

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages))])

    def _stream(self, messages: list[BaseMessage], *args: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
        reply = self._reply(messages)
        for word in re.findall(r"\s*\S+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        calls = [
            tool_call_chunk(name=one["name"], args=json.dumps(one["args"]), id=one["id"], index=index)
            for index, one in enumerate(reply.tool_calls)
        ]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=calls, chunk_position="last"))
