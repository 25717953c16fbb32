"""The providers' real clients drive the agent, against loopback servers that refuse what the providers refuse."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_memtools import JobOptions, MemoryStore, MemoryToolkit, Selective, Summary, Window, create_memory_agent
from testkit.agents import exchange, ids, poll, reserve
from testkit.models import calls

BROKEN = [
    AIMessage("Welcome!"),
    HumanMessage("one"),
    *exchange("a", "b")[:2],
    HumanMessage(""),
    ToolMessage("orphan", tool_call_id="z"),
    SystemMessage("The user logged in."),
    AIMessage(""),
    HumanMessage("two"),
    *exchange("a"),
    AIMessage("", invalid_tool_calls=[{"name": "work", "args": "{oops", "id": "m", "error": "bad"}]),
]


@pytest.fixture(params=["openai", "anthropic"])
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


async def test_model_strings_run_the_whole_job_on_openai(openai_server, tmp_path):
    openai_server.script(
        [calls("reserve", room="B2"), calls("remember_knowledge", content="Usual room is B2"), "Booked.", "B2."]
    )
    for text, session in (("Book B2", "s1"), ("My usual room?", "s2")):
        async with MemoryStore(tmp_path / "m.db", embeddings="openai:text-embedding-3-small") as store:
            agent = create_memory_agent("openai:gpt-5-mini", [reserve], store=store)
            streamed = [
                chunk
                async for chunk, _ in agent.astream({"messages": text}, ids(session=session), stream_mode="messages")
            ]
    assert "".join(chunk.text for chunk in streamed) == "B2."
    assert "Usual room is B2" in openai_server.requests[-1]["messages"][-3]["content"]
    assert openai_server.embedding_requests
    assert not openai_server.refusals


def test_openai_accepts_every_tool_in_strict_mode(openai_server, memory_store):
    openai_server.script(["ok"])
    openai_server.chat_model().bind_tools(MemoryToolkit(store=memory_store).get_tools(), strict=True).invoke("hi")
    assert [tool["function"]["strict"] for tool in openai_server.requests[0]["tools"]] == [True] * 5


@pytest.mark.parametrize("strategy", [Window(), Window(messages=3), Window(tokens=60), Selective()], ids=repr)
@pytest.mark.parametrize("tool_format", ["messages", "text"])
def test_a_broken_history_is_accepted_up_to_the_limit_and_after(server, memory_store, strategy, tool_format):
    memory_store.user("ann").session("s1").add_messages(BROKEN)
    server.script([calls("poll"), calls("poll"), "Still waiting.", "ok"])
    options = {"strategy": strategy, "tool_format": tool_format, "max_iterations": 2}
    agent = create_memory_agent(server.chat_model(), [poll], store=memory_store, **options)
    reasons = [agent.invoke({"messages": text}, ids())["stop_reason"] for text in ("wait", "and?")]
    assert reasons == ["max_iterations", "done"]
    assert not server.refusals


def test_summary_and_recall_are_accepted(server):
    server.script(["first", "the gist", "second", "the gist"])
    with MemoryStore(":memory:", jobs=JobOptions(thread=False)) as store:
        store.user("ann").remember("likes tea")
        store.user("ann").session("s1").add_messages([HumanMessage("hi"), AIMessage("Hello.")])
        strategy = Summary(server.chat_model(), keep=Window(turns=1))
        agent = create_memory_agent(server.chat_model(), store=store, strategy=strategy)
        for text in ("hello", "tea?"):
            agent.invoke({"messages": text}, ids())
    sent = str(server.requests[2]["messages"])
    assert sent.index("the gist") < sent.index("hello") < sent.index("likes tea") < sent.index("tea?")
    assert not server.refusals
