"""Who is speaking, inside the tools of a hand-built graph."""

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memtools import ChatMessageHistory, Conflict, RememberTool, create_agent_executor, create_memory_agent
from testkit.agents import texts
from testkit.graphs import memory_graph, speaking
from testkit.models import ScriptedModel, calls


def facts(store, user):
    return [memory.text for memory in store.user(user).list()]


@pytest.mark.parametrize("kind", ["agent", "async agent", "executor"])
async def test_an_agent_in_a_tool_keeps_the_user_and_stays_out_of_the_conversation(store, checkpointer, kind):
    inner = ScriptedModel([calls("remember_knowledge", content="Likes tea"), "Noted."])
    agent = create_memory_agent(inner, store=store)
    executor = create_agent_executor(
        inner, [RememberTool(store=store)], memory=lambda user, session: ChatMessageHistory(store, session, user)
    )

    @tool("delegate")
    def delegate() -> str:
        """Asks another agent."""
        if kind == "executor":
            return executor.invoke({"input": "Take a note"})["output"]
        return agent.invoke({"messages": "Take a note"})["messages"][-1].text

    @tool("delegate")
    async def adelegate() -> str:
        """Asks another agent."""
        return (await agent.ainvoke({"messages": "Take a note"}))["messages"][-1].text

    tools, model = [adelegate if kind == "async agent" else delegate], ScriptedModel([calls("delegate"), "Done."])
    graph = memory_graph(store, model, tools, each_step=True, checkpointer=checkpointer)
    await graph.ainvoke({"messages": "I like tea"}, speaking())

    assert texts(inner.requests[0])[1:] == ["Take a note"]
    assert texts(store.user("ann").session("s1").transcript()) == ["I like tea", "", "Noted.", "Done."]
    assert facts(store, "ann") == ["Likes tea"]


def test_whoever_resumes_a_run_its_tools_reach_the_memory_of_the_user_who_asked(store):
    model = ScriptedModel([calls("remember_knowledge", content="Likes tea"), "Noted."])
    tools = [RememberTool(store=store)]
    graph = memory_graph(store, model, tools, checkpointer=InMemorySaver(), interrupt_before=["tools"])
    graph.invoke({"messages": "I like tea"}, speaking("ann"))
    graph.invoke(None, speaking("boss"))
    assert (facts(store, "ann"), facts(store, "boss")) == (["Likes tea"], [])


def test_an_earlier_turn_on_the_thread_does_not_lend_its_user_to_the_next(store):
    model = ScriptedModel(["Hello.", calls("remember_knowledge", content="Likes tea"), "Noted."])
    tools = [RememberTool(store=store)]
    graph = memory_graph(store, model, tools, before=(), checkpointer=InMemorySaver())
    graph.invoke({"messages": "Hi"}, speaking("ann"))
    with pytest.raises(Conflict):
        graph.invoke({"messages": "I like tea"}, speaking("bob"))
    assert facts(store, "ann") == []
