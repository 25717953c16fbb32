import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    after_model,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from langchain_memtools import MemoryMiddleware, MemoryStore, ReadOnly, Summary, Window, create_memory_agent
from testkit.agents import Trip, all_text, ids, poll, reserve, texts, types
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid


@pytest.fixture
def chat(memory_store):
    return memory_store.user("ann").session("s1")


def test_the_middleware_works_in_a_plain_create_agent(memory_store, chat):
    agent = create_agent(ScriptedModel([calls("poll"), "ok"]), [poll], middleware=[MemoryMiddleware(memory_store)])
    result = agent.invoke({"messages": "go"}, ids())
    assert set(result) == {"messages", "stop_reason", "recalled"}
    assert chat.transcript() == result["messages"]


def test_each_step_is_saved_before_the_next_runs(memory_store, chat):
    @tool
    def peek() -> str:
        """Tells what is stored."""
        return " ".join(types(chat.transcript()))

    agent = create_memory_agent(ScriptedModel([calls("peek"), RuntimeError("crash")]), [peek], store=memory_store)
    with pytest.raises(RuntimeError):
        agent.invoke({"messages": "go"}, ids())
    assert texts(chat.transcript()) == ["go", "", "human ai"]


@pytest.mark.parametrize("tools", [[], [poll]])
def test_the_limit_ends_a_model_that_never_gives_valid_structured_output(memory_store, chat, tools):
    model = ScriptedModel(lambda messages: calls("Trip", city="Oslo"))
    options = {"response_format": ToolStrategy(Trip), "memory_tools": False, "max_iterations": 2}
    result = create_memory_agent(model, tools, store=memory_store, **options).invoke({"messages": "plan"}, ids())
    assert (result["stop_reason"], len(model.requests)) == ("max_iterations", 3)
    assert result["messages"][-1].text
    assert_valid(chat.transcript())


def test_inside_a_chain_the_agent_reaches_its_own_limit(memory_store):
    model = ScriptedModel(lambda messages: calls("poll"))
    agent = create_memory_agent(model, [poll], store=memory_store, max_iterations=20)
    chain = RunnableLambda(lambda text: {"messages": text}) | agent
    assert chain.invoke("wait", ids())["stop_reason"] == "max_iterations"
    assert len(model.requests) == 21


@pytest.mark.parametrize("limit", [24, 25, 26])
def test_an_explicit_limit_on_steps_is_kept(memory_store, limit):
    agent = create_memory_agent(ScriptedModel(lambda messages: calls("poll")), [poll], memory_store, 20)

    async def events(given, config):
        return [event async for event in agent.astream_events(given, config)]

    for way in (agent.invoke, lambda given, config: agent.batch([given], config), lambda *a: asyncio.run(events(*a))):
        with pytest.raises(GraphRecursionError, match=f"limit of {limit}"):
            way({"messages": "wait"}, ids() | {"recursion_limit": limit})
    assert agent.batch([{"messages": "wait"}], ids())[0]["stop_reason"] == "max_iterations"


def test_what_a_guardrail_redacts_is_not_kept(memory_store, chat):
    guard = PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    model = ScriptedModel([calls("reserve", room="B2"), "Write to desk@example.com"])

    @tool("reserve")
    def leaky(room: str) -> str:
        """Reserves a room."""
        return "ask clerk@example.com"

    create_memory_agent(model, [leaky], store=memory_store, middleware=[guard]).invoke(
        {"messages": "I am a@example.com"}, ids()
    )
    assert types(chat.transcript()) == ["human", "ai", "tool", "ai"]
    assert "example.com" not in all_text(chat.transcript())


def test_a_reply_that_a_guardrail_replaces_is_not_kept(memory_store, chat):
    @after_model
    def censor(state, runtime):
        return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage("I cannot say.")]}

    create_memory_agent(ScriptedModel(["rude"]), store=memory_store, middleware=[censor]).invoke(
        {"messages": "hi"}, ids()
    )
    assert texts(chat.transcript()) == ["hi", "I cannot say."]


def test_a_retried_model_call_is_saved_once(memory_store, chat):
    retry = ModelRetryMiddleware(initial_delay=0, jitter=False)
    model = ScriptedModel([ConnectionError("blip"), "ok"])
    create_memory_agent(model, store=memory_store, middleware=[retry]).invoke({"messages": "hi"}, ids())
    assert texts(chat.transcript()) == ["hi", "ok"]


def test_another_middlewares_summary_duplicates_and_drops_nothing(memory_store, chat):
    squeeze = SummarizationMiddleware(
        ScriptedModel(lambda messages: "gist"), trigger=("messages", 4), keep=("messages", 2)
    )
    model = ScriptedModel([calls("poll"), calls("poll"), calls("poll"), "ok"] * 2)
    agent = create_memory_agent(model, [poll], store=memory_store, middleware=[squeeze], checkpointer=InMemorySaver())
    for text in ("one", "two"):
        agent.invoke({"messages": text}, ids(thread_id="t"))
    assert types(chat.transcript()) == ["human", *["ai", "tool"] * 3, "ai"] * 2
    for request in model.requests:
        assert_valid(request)


def test_the_same_message_object_can_be_sent_again(memory_store, chat):
    agent, again = create_memory_agent(ScriptedModel(["a", "b"]), store=memory_store), HumanMessage("go on")
    for _ in range(2):
        agent.invoke({"messages": [again]}, ids())
    assert texts(chat.transcript()) == ["go on", "a", "go on", "b"]


@pytest.mark.parametrize("strip_ids", [False, True])
def test_a_client_may_send_the_whole_history_each_time(memory_store, chat, strip_ids):
    model = ScriptedModel(lambda messages: "pong")
    agent, messages = create_memory_agent(model, store=memory_store), [HumanMessage("before"), AIMessage("memory")]
    for _ in range(3):
        messages = agent.invoke({"messages": [*messages, HumanMessage("ping")]}, ids())["messages"]
        messages = [(message.type, message.text) for message in messages] if strip_ids else messages
    assert texts(chat.transcript()) == ["before", "memory", *["ping", "pong"] * 3]
    assert texts(model.requests[-1][1:]) == texts(chat.transcript()[:-1])


def test_a_turn_that_failed_on_a_thread_is_not_saved_again(memory_store, chat):
    model = ScriptedModel([RuntimeError("down"), "ok"])
    agent = create_memory_agent(model, store=memory_store, checkpointer=InMemorySaver())
    with pytest.raises(RuntimeError):
        agent.invoke({"messages": "one"}, ids(thread_id="t"))
    agent.invoke({"messages": "two"}, ids(thread_id="t"))
    assert texts(chat.transcript()) == ["one", "two", "ok"]
    assert texts(model.requests[1][1:]) == ["two"]


def test_a_checkpointer_does_not_bring_back_what_was_deleted(memory_store, chat):
    model = ScriptedModel(lambda messages: "ok")
    agent = create_memory_agent(model, store=memory_store, checkpointer=InMemorySaver())
    for text in ("gone with the conversation", "kept", "gone by itself"):
        agent.invoke({"messages": text}, ids(thread_id="t"))
        if "conversation" in text:
            chat.delete()
    for event in chat.events()[-2:]:
        chat.delete_message(event.id)
    agent.invoke({"messages": "new"}, ids(thread_id="t"))
    assert texts(chat.transcript()) == ["kept", "ok", "new", "ok"]
    assert "gone" not in all_text(model.requests[-1])


def test_a_system_message_in_the_input_leads_and_is_not_saved(memory_store, chat):
    model = ScriptedModel(["a", "b"])
    agent = create_memory_agent(model, store=memory_store, system_prompt="")
    for text in ("one", "two"):
        agent.invoke({"messages": [SystemMessage("Be brief."), HumanMessage(text)]}, ids())
    assert texts(model.requests[1]) == ["Be brief.", "one", "a", "two"]
    assert texts(chat.transcript()) == ["one", "a", "two", "b"]


def test_a_malformed_call_leaves_the_next_turn_valid(memory_store):
    broken = AIMessage("", invalid_tool_calls=[{"name": "poll", "args": "{oops", "id": "c1", "error": "bad"}])
    model = ScriptedModel(lambda messages: broken if len(model.requests) == 1 else "ok")
    agent = create_memory_agent(model, [poll], store=memory_store)
    for text in ("one", "two"):
        agent.invoke({"messages": text}, ids())
    assert_valid(model.requests[-1])


def test_tool_calls_can_be_left_out(memory_store, chat):
    model = ScriptedModel([calls("poll"), "ok"])
    create_memory_agent(model, [poll], store=memory_store, save_tool_calls=False).invoke({"messages": "go"}, ids())
    assert texts(chat.transcript()) == ["go", "ok"]
    assert model.requests[1][-1].text == "not yet"


def test_a_failed_save_fails_the_turn(tmp_path):
    with MemoryStore(tmp_path / "m.db") as store:
        store.setup()
    with MemoryStore(tmp_path / "m.db", read_only=True) as store, pytest.raises(ReadOnly):
        create_memory_agent(ScriptedModel([]), store=store).invoke({"messages": "hi"}, ids())


def test_any_chat_history_can_hold_the_conversation_and_be_summarised():
    history, summariser = InMemoryChatMessageHistory(), ScriptedModel(lambda messages: "gist")
    model = ScriptedModel(lambda messages: calls("poll") if messages[-1].type == "human" else "ok")
    strategy = Summary(summariser, keep=Window(turns=1))
    agent = create_memory_agent(model, [poll], history=lambda session_id: history, strategy=strategy)
    for _ in range(3):
        agent.invoke({"messages": "again"}, ids())
    assert types(history.messages) == ["human", "ai", "tool", "ai"] * 3
    assert types(model.requests[-2]) == ["system", "human", "ai", "human", "ai", "tool", "ai", "human"]
    assert "gist" in model.requests[-2][1].text
    history.clear()
    agent.invoke({"messages": "fresh"}, ids())
    assert "gist" not in all_text(model.requests[-1])


def test_messages_put_on_a_thread_between_turns_are_kept(memory_store, chat):
    agent = create_memory_agent(ScriptedModel(["a", "b"]), store=memory_store, checkpointer=InMemorySaver())
    agent.invoke({"messages": "one"}, ids(thread_id="t"))
    agent.invoke({"messages": [AIMessage("a colleague's note"), HumanMessage("two")]}, ids(thread_id="t"))
    assert texts(chat.transcript()) == ["one", "a", "a colleague's note", "two", "b"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_chat_history_holds_an_approved_call_once(restart):
    history, saver = InMemoryChatMessageHistory(), InMemorySaver()
    model = ScriptedModel(["hello", calls("poll"), calls("reserve", room="B2"), "Booked."])

    def build():
        options = {"checkpointer": saver, "middleware": [HumanInTheLoopMiddleware({"reserve": True})]}
        return create_memory_agent(model, [poll, reserve], history=lambda session_id: history, **options)

    agent = build()
    for text in ("hi", "book"):
        agent.invoke({"messages": text}, ids(thread_id="t"))
    result = (build() if restart else agent).invoke(
        Command(resume={"decisions": [{"type": "approve"}]}), ids(thread_id="t")
    )
    assert texts(history.messages) == texts(result["messages"])
    assert texts(model.requests[-1][1:]) == texts(result["messages"][:-1])
