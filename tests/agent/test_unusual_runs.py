"""Models that repeat themselves, and inputs that are not one new user message."""

import pytest
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memtools import InvalidInput, Summary, Window, create_memory_agent
from langchain_memtools.conversations.tokens import count_tokens
from testkit.agents import exchange, ids, poll, reserve, texts, turn, types
from testkit.models import ScriptedModel
from testkit.validity import assert_valid

ON_A_THREAD = ids(thread_id="t1")


@pytest.fixture
def chat(memory_store):
    return memory_store.user("ann").session("s1")


def test_a_reply_with_the_id_of_an_earlier_one_is_kept(memory_store, chat):
    model = ScriptedModel(lambda messages: AIMessage("pong", id="same"))
    agent = create_memory_agent(model, store=memory_store, checkpointer=InMemorySaver())
    for text in ("ping", "ping", "done"):
        assert agent.invoke({"messages": text}, ON_A_THREAD)["messages"][-1].text == "pong"
    assert texts(chat.transcript()) == ["ping", "pong", "ping", "pong", "done", "pong"]


def test_a_call_made_again_under_the_same_ids_is_a_step_of_its_own(memory_store, chat):
    again = AIMessage("", id="same", tool_calls=[{"name": "poll", "args": {}, "id": "c1"}])
    agent = create_memory_agent(ScriptedModel(lambda messages: again), [poll], store=memory_store, max_iterations=3)
    assert agent.invoke({"messages": "wait"}, ids())["stop_reason"] == "max_iterations"
    assert types(chat.transcript()) == ["human", *["ai", "tool"] * 3, "ai"]


@pytest.mark.parametrize("call_id", ["c1", "", None])
def test_parallel_calls_without_ids_of_their_own_each_keep_their_result(memory_store, chat, call_id):
    both = AIMessage("", tool_calls=[{"name": "reserve", "args": {"room": room}, "id": call_id} for room in "AB"])
    model = ScriptedModel([both, "Booked."])
    create_memory_agent(model, [reserve], store=memory_store).invoke({"messages": "Book two"}, ids())
    assert_valid(model.requests[-1])
    assert texts(chat.context())[2:] == ["ticket 5817 for A", "ticket 5817 for B", "Booked."]


@pytest.mark.parametrize(
    "given",
    [
        [HumanMessage("")],
        [HumanMessage("Go on"), exchange("c1")[0]],
        [HumanMessage("Go on"), ToolMessage("stray", tool_call_id="c1")],
    ],
)
def test_a_broken_input_is_sent_valid(memory_store, given):
    model = ScriptedModel(["ok"])
    create_memory_agent(model, store=memory_store).invoke({"messages": given}, ids())
    assert_valid(model.requests[0])


def test_a_run_with_no_new_message_saves_only_its_reply(memory_store, chat):
    model = ScriptedModel(["one", "two"])
    agent = create_memory_agent(model, store=memory_store, checkpointer=InMemorySaver())
    agent.invoke({"messages": "Count"}, ON_A_THREAD)
    agent.invoke({"messages": []}, ON_A_THREAD)
    assert texts(model.requests[-1])[1:] == ["Count", "one"]
    assert texts(chat.transcript()) == ["Count", "one", "two"]


def test_calls_in_a_history_that_the_client_sends_are_left_out_too(memory_store, chat):
    agent = create_memory_agent(ScriptedModel(["ok"]), store=memory_store, save_tool_calls=False)
    agent.invoke({"messages": [*turn(1, *exchange("c1")), HumanMessage("Next")]}, ids())
    assert texts(chat.transcript()) == ["question 1.", "answer 1.", "Next", "ok"]


def test_a_short_backlog_over_the_budget_is_summarised_before_the_reply(memory_store, chat):
    for _ in range(4):
        chat.add_messages([HumanMessage("word " * 280), AIMessage("ok")])
    model = ScriptedModel(["ok"])
    strategy = Summary(ScriptedModel(lambda messages: "Words."), keep=Window(turns=10, tokens=500))
    agent = create_memory_agent(model, store=memory_store, strategy=strategy, recall=False, system_prompt="")
    agent.invoke({"messages": "Next"}, ids())
    assert count_tokens(model.requests[0]) <= 500


def test_a_group_is_refused_a_history_which_would_replay_private_results(memory_store):
    with pytest.raises(InvalidInput, match="who spoke"):
        create_memory_agent(
            ScriptedModel([]), store=memory_store, group=True, history=lambda _: InMemoryChatMessageHistory()
        )
