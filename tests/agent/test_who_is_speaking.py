import asyncio
from dataclasses import dataclass

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_memtools import Conflict, InvalidInput, MemoryToolkit, create_memory_agent
from testkit.agents import all_text, ids, reserve, texts, types
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid


@dataclass
class Context:
    user_id: object


def agent_that_answers(store, **options):
    model = ScriptedModel(lambda messages: "ok")
    return model, create_memory_agent(model, store=store, **options)


def test_context_comes_before_configurable_and_that_before_metadata(memory_store):
    _, agent = agent_that_answers(memory_store, context_schema=Context)
    agent.invoke({"messages": "a"}, ids() | {"metadata": {"user_id": "meta"}}, context=Context(7))
    agent.invoke({"messages": "b"}, ids() | {"metadata": {"user_id": "meta"}})
    agent.invoke({"messages": "c"}, {"configurable": {"thread_id": "s1"}, "metadata": {"user_id": "meta"}})
    first_said = {user: memory_store.user(user).session("s1").transcript()[0].text for user in memory_store.users()}
    assert first_said == {"7": "a", "ann": "b", "meta": "c"}


@pytest.mark.parametrize(("config", "cause"), [(ids(session=None), "session id"), (ids(user=""), "user_id")])
def test_a_missing_session_or_an_empty_user_is_an_error(memory_store, config, cause):
    with pytest.raises(InvalidInput, match=cause):
        agent_that_answers(memory_store)[1].invoke({"messages": "hi"}, config)


def test_without_a_user_there_is_history_only(memory_store):
    memory_store.user("ann").remember("the code is 12")
    memory_store.shared.remember("the code is 34")
    model, agent = agent_that_answers(memory_store)
    for text in ("hi", "the code?"):
        agent.invoke({"messages": text}, ids(user=None))
    assert texts(model.requests[1][1:]) == ["hi", "ok", "the code?"]
    assert model.bound_tools == [[], []]


def test_another_user_on_a_thread_is_a_conflict_and_leaves_no_trace(memory_store):
    model, agent = agent_that_answers(memory_store, checkpointer=InMemorySaver())
    agent.invoke({"messages": "mine"}, ids(thread_id="t"))
    for _ in range(2):
        with pytest.raises(Conflict):
            agent.invoke({"messages": "intruding"}, ids(user="bob", thread_id="t"))
    agent.invoke({"messages": "again"}, ids(thread_id="t"))
    assert texts(model.requests[-1][1:]) == ["mine", "ok", "again"]
    assert memory_store.users() == ["ann"]


DECISIONS = {
    "approve": ({"type": "approve"}, ["likes tea"]),
    "edit": (
        {"type": "edit", "edited_action": {"name": "remember_knowledge", "args": {"content": "edited"}}},
        ["edited"],
    ),
    "reject": ({"type": "reject"}, []),
}


@pytest.mark.parametrize("choice", DECISIONS)
@pytest.mark.parametrize("restart", [False, True])
def test_whoever_approves_a_call_cannot_change_whose_memory_it_touches(memory_store, choice, restart):
    decision, remembered = DECISIONS[choice]
    model, saver = ScriptedModel([calls("remember_knowledge", content="likes tea"), "Done."]), InMemorySaver()

    def build():
        approval = HumanInTheLoopMiddleware({"remember_knowledge": True})
        return create_memory_agent(model, store=memory_store, checkpointer=saver, middleware=[approval], recall=False)

    agent = build()
    assert "__interrupt__" in agent.invoke({"messages": "I like tea"}, ids(thread_id="t"))
    agent = build() if restart else agent
    result = agent.invoke(Command(resume={"decisions": [decision]}), ids("boss", "other", thread_id="t"))
    assert [memory.text for memory in memory_store.user("ann").list()] == remembered
    assert memory_store.users() == ["ann"]
    assert types(model.requests[1]) == ["system", "human", "ai", "tool"]
    assert "unknown" not in all_text(model.requests[1])
    assert memory_store.user("ann").session("s1").transcript() == result["messages"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_an_agent_inside_a_tool_keeps_the_user_but_not_the_conversation(memory_store, asynchronous):
    inner_model = ScriptedModel([calls("remember_knowledge", content="from the helper"), "helped"])
    inner = create_memory_agent(inner_model, store=memory_store)

    @tool
    def helper() -> str:
        """Asks a helper."""
        return inner.invoke({"messages": "inner task"})["messages"][-1].text

    outer = create_memory_agent(ScriptedModel(["hello", calls("helper"), "Done."]), [helper], store=memory_store)
    for text in ("hi", "outer task"):
        asyncio.run(outer.ainvoke({"messages": text}, ids())) if asynchronous else outer.invoke(
            {"messages": text}, ids()
        )
    ann = memory_store.user("ann")
    assert texts(inner_model.requests[0][1:]) == ["inner task"]
    assert texts(ann.session("s1").transcript()) == ["hi", "hello", "outer task", "", "helped", "Done."]
    assert [memory.text for memory in ann.list()] == ["from the helper"]


def test_an_agent_inside_a_tool_can_be_given_a_conversation_of_its_own(memory_store):
    _, inner = agent_that_answers(memory_store)

    @tool
    def helper() -> str:
        """Asks a helper."""
        return inner.invoke({"messages": "inner task"}, {"configurable": {"thread_id": "own"}})["messages"][-1].text

    create_memory_agent(ScriptedModel([calls("helper"), "Done."]), [helper], store=memory_store).invoke(
        {"messages": "go"}, ids()
    )
    assert texts(memory_store.user("ann").session("own").transcript()) == ["inner task", "ok"]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_a_group_shares_a_conversation_and_no_personal_recall(memory_store, checkpointer):
    memory_store.user("ann").remember("lunch must be vegan")
    model, agent = agent_that_answers(memory_store, group=True, checkpointer=checkpointer and checkpointer())
    agent.invoke({"messages": "lunch?"}, ids(thread_id="t"))
    agent.invoke({"messages": "lunch, yes"}, ids("bob", thread_id="t"))
    assert texts(model.requests[1][1:]) == ["ann: lunch?", "ok", "bob: lunch, yes"]
    assert "vegan" not in all_text(model.requests[0])
    assert [event.author for event in memory_store.session("s1").events()] == ["ann", "ann", "bob", "bob"]
    assert memory_store.user("ann").erase()["group_messages"] == 2
    assert texts(memory_store.session("s1").transcript()) == ["lunch, yes", "ok"]


@pytest.mark.parametrize("tool_format", ["messages", "text"])
def test_in_a_group_what_one_person_recalls_is_not_replayed_to_another(memory_store, tool_format):
    memory_store.user("ann").remember("salary is 91000")
    model = ScriptedModel([calls("recall_knowledge", query="salary"), calls("reserve", room="B2"), "Noted.", "ok"])
    tools = [reserve, *MemoryToolkit(store=memory_store).get_tools()]
    agent = create_memory_agent(model, tools, store=memory_store, group=True, recall=True, tool_format=tool_format)
    agent.invoke({"messages": "my salary?"}, ids())
    agent.invoke({"messages": "what salary?"}, ids("bob"))
    assert all_text(model.requests[1]).count("91000") == 2
    assert "91000" not in repr(model.requests[-1])
    assert "5817" in all_text(model.requests[-1])
    assert_valid(model.requests[-1])


def test_erase_clears_the_users_threads_and_no_other(memory_store):
    saver = InMemorySaver()
    _, agent = agent_that_answers(memory_store, checkpointer=saver)
    agent.invoke({"messages": "hers"}, ids(session="shared-name", thread_id="t1"))
    agent.invoke({"messages": "his"}, ids("bob", thread_id="shared-name"))
    assert memory_store.user("ann").erase(saver)["threads"] == 1
    assert {one.config["configurable"]["thread_id"] for one in saver.list(None)} == {"shared-name"}
