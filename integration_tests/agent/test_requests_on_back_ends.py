"""What the model is sent from a stored conversation, and what stays stored, on every back end."""

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import tool

from langchain_memtools import JobOptions, MemoryStore, Summary, Window, create_memory_agent
from testkit.agents import Trip, all_text, exchange, ids, poll, reserve, texts, turn, types
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid


@pytest.fixture
def store(url):
    with MemoryStore(url, embeddings=WordEmbeddings(512), jobs=JobOptions(thread=False)) as store:
        yield store


@pytest.fixture
def ann(store):
    return store.user("ann")


@pytest.fixture
def chat(ann):
    return ann.session("s1")


@pytest.mark.parametrize("tools", [[], [poll]])
def test_structured_output_is_returned_and_stored_as_given(store, chat, tools):
    model = ScriptedModel([calls("Trip", city="Oslo", nights=2), calls("Trip", city="Rome", nights=1)])
    agent = create_memory_agent(model, tools, store=store, response_format=ToolStrategy(Trip), memory_tools=False)
    assert agent.invoke({"messages": "plan"}, ids())["structured_response"] == Trip(city="Oslo", nights=2)
    agent.invoke({"messages": "another"}, ids())
    assert chat.transcript()[1].tool_calls[0]["args"] == {"city": "Oslo", "nights": 2}
    assert_valid(model.requests[1])


def test_folding_changes_only_what_is_sent(store, chat):
    model = ScriptedModel([calls("reserve", room="B2"), "Booked."] * 2)
    agent = create_memory_agent(model, [reserve], store=store, tool_format="text")
    replies = [agent.invoke({"messages": text}, ids())["messages"][-1].text for text in ("one", "two")]
    assert replies == ["Booked.", "Booked."]
    assert model.requests[-1][2].text == 'tool call: reserve({"room":"B2"}) => ticket 5817 for B2\n\nBooked.'
    assert types(model.requests[-1]) == ["system", "human", "ai", "human", "ai", "tool"]
    assert types(chat.transcript()) == ["human", "ai", "tool", "ai"] * 2


def test_recall_follows_a_prefix_that_never_changes_and_is_not_saved(store, ann):
    ann.remember_many(["tea: green", "bike: red", "dog: Rex"])
    model = ScriptedModel(lambda messages: "ok")
    agent = create_memory_agent(model, store=store)
    for text in ("tea", "bike", "dog"):
        agent.invoke({"messages": text}, ids())
    first, second, third = model.requests
    assert [("green" in r[-3].text, "red" in r[-3].text, "Rex" in r[-3].text) for r in model.requests] == [
        (True, False, False),
        (False, True, False),
        (False, False, True),
    ]
    assert third[: len(second) - 3] == second[:-3]
    assert first[0] == third[0]
    assert model.options[0] == model.options[2]
    assert texts(ann.session("s1").transcript()) == ["tea", "ok", "bike", "ok", "dog", "ok"]


def test_a_huge_result_is_seen_once_in_full_and_then_shortened(store, ann):
    @tool
    def fetch_report() -> str:
        """Fetches the report."""
        return "x" * 400_000

    model = ScriptedModel([calls("fetch_report"), calls("fetch_report"), "Long.", "Yes."])
    agent = create_memory_agent(model, [fetch_report], store=store, strategy=Window(tokens=2000), system_prompt="")
    for text in ("Fetch it twice", "Was it long?"):
        agent.invoke({"messages": text}, ids())
    assert [len(message.text) == 400_000 for message in model.requests[2] if message.type == "tool"] == [False, True]
    assert_valid(model.requests[3])
    assert count_tokens_approximately(model.requests[3]) <= 2000
    assert "truncated" in all_text(model.requests[3])
    assert len(ann.session("s1").transcript()[2].text) == 400_000


def test_a_summary_builds_on_the_last_and_leaves_no_turn_uncovered(chat):
    model = ScriptedModel(lambda messages: f"summary {len(model.requests)}")
    strategy = Summary(model, keep=Window(turns=4))
    for number in range(1, 21):
        chat.add_messages(turn(number, *(exchange("plan") if number == 11 else ())))
        chat.summarize(strategy)
        calls = len(model.requests)
        sent = [chat.context(strategy) for _ in range(3)][-1]
        assert len(model.requests) == calls
        assert_valid(sent)
        seen = all_text(sent) + "".join(map(all_text, model.requests))
        assert all(seen.count(f"question {earlier}.") == 1 for earlier in range(1, number + 1))
    assert "summary 1" in all_text(model.requests[1])
    assert 'work({"n":"plan"})' in "".join(map(all_text, model.requests))
    assert chat.summary() == f"summary {len(model.requests)}"
    assert chat.summary() in sent[0].text
    assert len(sent) == 10
    assert len(chat.transcript()) == 42
