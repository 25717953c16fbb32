"""A model that takes no time, and the one-tool turn that it plays."""

import uuid
from collections.abc import Sequence
from typing import Any, Self

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool, tool

from benchmarks.data import World
from testkit.models import calls


class Script:
    """The question decides the rest of a turn, so every contestant stores the same text."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._turns: dict[str, tuple[str, str]] = {}

    def question(self, given: str | None = None) -> str:
        made, result, answer = (self._world.texts(1, words)[0] for words in (20, 100, 40))
        question = given or made
        self._turns[question] = result, answer
        return question

    def result(self, question: str) -> str:
        return self._turns[question][0]

    def answer(self, question: str) -> str:
        return self._turns[question][1]

    def messages(self, question: str) -> list[BaseMessage]:
        """The four messages of the turn."""
        call = calls("search", query=question)
        result = ToolMessage(self.result(question), tool_call_id=call.tool_calls[0]["id"], name="search")
        messages = [HumanMessage(question), call, result, AIMessage(self.answer(question))]
        for message in messages:
            message.id = str(uuid.uuid4())
        return messages

    def tool(self) -> BaseTool:
        @tool
        def search(query: str) -> str:
            """Looks something up."""
            return self.result(query)

        return search

    def agent(self, **options: Any) -> Runnable[Any, Any]:
        return create_agent(InstantModel(script=self), [self.tool()], **options)


class InstantModel(BaseChatModel):
    """Calls the tool, then answers. It copies nothing, so a long prompt costs it nothing."""

    script: Script

    @property
    def _llm_type(self) -> str:
        return "instant"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any):
        if isinstance(messages[-1], ToolMessage):
            answer = self.script.answer(messages[-2].tool_calls[0]["args"]["query"])
            reply = AIMessage(answer, response_metadata={"messages_seen": len(messages)})
        else:
            # Recalled text may stand before the question, in the same message.
            reply = calls("search", query=messages[-1].text.splitlines()[-1])
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any):
        return self._generate(messages)


class IdleMiddleware(AgentMiddleware):
    """Has the hooks that memory needs, and does nothing in them: the least that any such middleware can cost."""

    async def abefore_agent(self, state: Any, runtime: Any) -> None:
        pass

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        return await handler(request)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        return await handler(request)

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        pass


def config_for(user: str) -> RunnableConfig:
    """Each user has one conversation."""
    return {"configurable": {"user_id": user, "thread_id": user}}


def messages_seen(reply: BaseMessage) -> int:
    """How many messages the model was sent for this answer."""
    return reply.response_metadata["messages_seen"]
