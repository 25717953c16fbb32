"""The agent's main job, on every back end and by every way of running it."""

import asyncio
import threading

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memtools import MemoryStore, create_memory_agent
from testkit.agents import all_text, ids, poll, reserve, texts, types
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid


async def _astream(agent, given, config):
    return [
        chunk
        async for mode, chunk in agent.astream(given, config, stream_mode=["values", "messages"])
        if mode == "values"
    ]


RUNS = {
    "invoke": lambda agent, given, config: agent.invoke(given, config),
    "ainvoke": lambda agent, given, config: asyncio.run(agent.ainvoke(given, config)),
    "stream": lambda agent, given, config: list(agent.stream(given, config, stream_mode="values"))[-1],
    "astream": lambda agent, given, config: asyncio.run(_astream(agent, given, config))[-1],
}


@pytest.fixture(params=RUNS)
def say(request):
    return lambda agent, text, config=None: RUNS[request.param](agent, {"messages": text}, config or ids())


@pytest.fixture
def store(url):
    with MemoryStore(url, embeddings=WordEmbeddings(512)) as store:
        yield store


def test_a_tool_result_and_a_fact_survive_a_restart_for_their_user_only(url, say):
    script = [calls("reserve", room="B2"), calls("remember_knowledge", content="Usual room is B2"), "Booked."]
    with MemoryStore(url, embeddings=WordEmbeddings(512)) as store:
        result = say(create_memory_agent(ScriptedModel(script), [reserve], store=store), "Book B2")
        assert result["stop_reason"] == "done"
    model = ScriptedModel(lambda messages: "Here you are.")
    with MemoryStore(url, embeddings=WordEmbeddings(512)) as store:
        agent = create_memory_agent(model, [reserve], store=store)
        say(agent, "Ticket number?")
        say(agent, "Which room is my usual?", ids(session="s2"))
        say(agent, "Which room is my usual?", ids(user="bob"))
    same, other_session, other_user = model.requests
    assert_valid(same)
    assert same[2].tool_calls[0]["args"] == {"room": "B2"}
    assert texts(same).index("ticket 5817 for B2") < texts(same).index("Booked.")
    assert "Usual room is B2" in other_session[-3].text
    assert "B2" not in all_text(other_user)


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_history_is_never_saved_twice(store, say, checkpointer):
    model = ScriptedModel(lambda messages: "pong")
    agent = create_memory_agent(model, store=store, checkpointer=checkpointer and checkpointer(), recall=False)
    for number, text in enumerate(["ping", "ping", "done"], 1):
        say(agent, text, ids(thread_id="t"))
        assert len(store.user("ann").session("s1").transcript()) == 2 * number
    assert texts(model.requests[-1][1:]) == ["ping", "pong", "ping", "pong", "done"]


def test_at_the_limit_the_model_answers_without_tools_and_the_next_turn_counts_afresh(store, say):
    model = ScriptedModel([*(calls("poll") for _ in range(3)), "Still waiting.", calls("poll"), "Done."])
    agent = create_memory_agent(model, [poll], store=store, max_iterations=3, checkpointer=InMemorySaver())
    result = say(agent, "wait", ids(thread_id="t"))
    assert (result["stop_reason"], result["messages"][-1].text) == ("max_iterations", "Still waiting.")
    assert [bool(names) for names in model.bound_tools] == [True, True, True, False]
    assert types(store.user("ann").session("s1").transcript()) == ["human", *["ai", "tool"] * 3, "ai"]
    assert say(agent, "and now?", ids(thread_id="t"))["stop_reason"] == "done"
    assert_valid(model.requests[-1])


def test_parallel_calls_stay_in_one_message(store, say):
    rice_done = threading.Event()

    @tool
    def price(item: str) -> str:
        """The price of an item."""
        assert rice_done.wait(30) if item == "tea" else not rice_done.set()
        return f"{item} costs 2"

    both = AIMessage("", tool_calls=[{"name": "price", "args": {"item": item}, "id": item} for item in ("tea", "rice")])
    say(create_memory_agent(ScriptedModel([both, "4 in all."]), [price], store=store), "tea and rice?")
    chat = store.user("ann").session("s1")
    assert types(chat.transcript()) == ["human", "ai", "tool", "tool", "ai"]
    assert [(m.tool_call_id, m.text) for m in chat.context()[2:4]] == [("tea", "tea costs 2"), ("rice", "rice costs 2")]


def test_provider_blocks_are_stored_whole_though_only_their_text_is_sent_again(url):
    image = HumanMessage(
        [{"type": "text", "text": "What?"}, {"type": "image", "base64": "QUJD" * 50_000, "mime_type": "image/png"}]
    )
    blocks = [
        {"type": "thinking", "thinking": "hm", "signature": "c2ln"},
        {"type": "text", "text": ""},
        {"type": "text", "text": "A cat."},
    ]
    model = ScriptedModel([AIMessage(blocks, additional_kwargs={"signature": "abc=="}), "Yes."])
    for message in (image, HumanMessage("Sure?")):
        with MemoryStore(url) as store:
            create_memory_agent(model, store=store).invoke({"messages": [message]}, ids())
    _, question, reply, _ = model.requests[1]
    assert (question.content, reply.text) == (image.content, "A cat.")
    with MemoryStore(url) as store:
        stored = store.user("ann").session("s1").transcript()[1]
    assert (stored.content, stored.additional_kwargs) == (blocks, {"signature": "abc=="})


def test_two_runs_at_once_read_back_as_two_whole_turns(store):
    in_step = threading.Barrier(2, timeout=30)

    def reply(messages):
        in_step.wait()
        return calls("reserve", room=messages[-1].text) if messages[-1].type == "human" else messages[-1].text[-1]

    agent = create_memory_agent(ScriptedModel(reply), [reserve], store=store)
    agent.batch([{"messages": "A"}, {"messages": "B"}], ids())
    said = texts(store.user("ann").session("s1").transcript())
    assert sorted([said[:4], said[4:]]) == [[room, "", f"ticket 5817 for {room}", room] for room in "AB"]


@pytest.mark.parametrize("steps", range(1, 5))
def test_an_abandoned_stream_leaves_a_valid_conversation(store, steps):
    model = ScriptedModel(lambda messages: calls("poll") if messages[-1].text == "wait" else "ok")
    agent = create_memory_agent(model, [poll], store=store)
    stream = agent.stream({"messages": "wait"}, ids())
    for _ in range(steps):
        next(stream)
    stream.close()
    assert agent.invoke({"messages": "hello?"}, ids())["stop_reason"] == "done"
    assert_valid(model.requests[-1])


async def test_a_cancelled_run_keeps_the_call_that_was_under_way(store):
    started = asyncio.Event()

    @tool
    async def slow() -> str:
        """Never ends."""
        started.set()
        await asyncio.Event().wait()

    model = ScriptedModel([calls("slow"), "ok"])
    agent = create_memory_agent(model, [slow], store=store)
    run = asyncio.create_task(agent.ainvoke({"messages": "go"}, ids()))
    await started.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    await agent.ainvoke({"messages": "still there?"}, ids())
    assert types(model.requests[1]) == ["system", "human", "ai", "tool", "ai", "human"]
    assert "unknown" in model.requests[1][3].text


def test_storage_grows_in_proportion_to_the_conversation(tmp_path):
    path, sizes = tmp_path / "size.db", []
    for _ in range(2):
        with MemoryStore(path) as store:
            agent = create_memory_agent(ScriptedModel(lambda messages: "reply " * 85), store=store)
            for number in range(100):
                agent.invoke({"messages": f"{number} " + "words " * 85}, ids())
            store.flush()
        sizes.append(path.stat().st_size)
    assert 1.5 < sizes[1] / sizes[0] < 2.2
