"""`ToolAwareMemory` around each kind of memory, over our histories and other libraries'."""

import asyncio
import re
import uuid

import psycopg
import pytest
from langchain_classic.memory import (
    ConversationBufferMemory,
    ConversationBufferWindowMemory,
    ConversationSummaryBufferMemory,
    ConversationSummaryMemory,
    ConversationTokenBufferMemory,
)
from langchain_community.chat_message_histories import RedisChatMessageHistory, SQLChatMessageHistory
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_postgres import PostgresChatMessageHistory

from langchain_memtools import ChatMessageHistory, JobOptions, MemoryStore, ToolAwareMemory, create_agent_executor
from testkit.agents import all_text, ids, texts, types
from testkit.classic import (
    QUIET,
    WAYS,
    CountingModel,
    RewritingMemory,
    crashed_turn,
    drive,
    load,
    said,
    save,
    step,
    tool_turns,
)
from testkit.models import ScriptedModel
from testkit.validity import assert_valid

pytestmark = pytest.mark.filterwarnings(QUIET)
either_way = pytest.mark.parametrize("sync", [True, False], ids=["sync", "async"])
either_format = pytest.mark.parametrize("tool_format", ["text", "messages"])
KINDS = {
    "buffer": lambda model, **given: ConversationBufferMemory(**given),
    "window": lambda model, **given: ConversationBufferWindowMemory(k=2, **given),
    "tokens": lambda model, **given: ConversationTokenBufferMemory(llm=model, max_token_limit=8, **given),
    "summary": lambda model, **given: ConversationSummaryMemory(llm=model, **given),
    "summary_buffer": lambda model, **given: ConversationSummaryBufferMemory(llm=model, max_token_limit=4, **given),
}


@pytest.fixture(params=["sqlite", "postgres", "redis", "lc_postgres", "community_sql", "community_redis", "in_memory"])
def history(request):
    fixture = request.getfixturevalue
    match request.param:
        case "lc_postgres":
            with psycopg.connect(fixture("postgres_url")) as connection:
                PostgresChatMessageHistory.create_tables(connection, "chat")
                yield PostgresChatMessageHistory("chat", str(uuid.uuid4()), sync_connection=connection)
        case "community_sql":
            yield SQLChatMessageHistory("s", connection=fixture("sqlite_url"))
        case "community_redis":
            yield RedisChatMessageHistory("s", fixture("redis_url"))
        case "in_memory":
            yield InMemoryChatMessageHistory()
        case backend:
            with MemoryStore(fixture(f"{backend}_url"), jobs=JobOptions(thread=False)) as store:
                yield ChatMessageHistory(store, "s", "ann")


def transcript(history):
    return history.session.transcript() if isinstance(history, ChatMessageHistory) else history.messages


def marks(text):
    return re.findall(r"\b[qa]\d+\b", text)


def summariser():
    """Its summary lists what it has been given, so a turn summarised twice or never shows."""
    return CountingModel(lambda messages: " ".join(marks(messages[0].text)))


def test_each_kind_loads_its_share_of_whole_turns_and_stores_them_all(history, subtests):
    for kind, tool_format, sync in [(k, f, s) for k in KINDS for f in ("text", "messages") for s in (True, False)]:
        with subtests.test(kind=kind, tool_format=tool_format, sync=sync):
            model = summariser()
            memory = ToolAwareMemory(KINDS[kind](model, chat_memory=history, return_messages=True), tool_format)
            memory.clear() if sync else asyncio.run(memory.aclear())
            for number in range(1, 6):
                save(memory, number, steps=[step("reserve", {"n": number}, f"ticket-{number}")], sync=sync)
            loaded = load(memory, sync=sync)
            assert_valid(loaded)
            first = {"window": 4, "tokens": 2 if tool_format == "text" else 4}.get(kind, 1)
            assert marks(all_text(loaded)) == said(first, 5)
            assert "ticket-5" in all_text(model.requests[-1] if kind == "summary" else loaded)
            assert len(model.requests) == {"summary": 5, "summary_buffer": 3}.get(kind, 0)
            stored = transcript(history)
            assert marks(all_text(stored)) == said(1, 5)
            assert types(stored) == 5 * (["human", "ai"] if tool_format == "text" else ["human", "ai", "tool", "ai"])


@either_format
@pytest.mark.parametrize("how", ["assign", "slice", "clear"])
def test_a_memory_that_rewrites_leaves_the_history_whole(history, how, tool_format):
    memory = ToolAwareMemory(RewritingMemory(chat_memory=history, how=how), tool_format)
    for number in range(1, 6):
        save(memory, number, steps=[step("poll", {}, "pending")], sync=number % 2)
    note, *loaded = load(memory)
    assert (note.text, memory.memory.dropped) == ("dropped 6", 6)
    stored = transcript(history)
    assert loaded == stored[len(stored) * 3 // 5 :]
    assert marks(all_text(stored)) == said(1, 5)
    assert all_text(stored).count("pending") == 5


@either_way
def test_a_window_of_any_size_holds_whole_turns(history, sync):
    turns = tool_turns()
    everything = [message for turn in turns for message in turn]
    history.add_messages(everything)
    endings = [[message for turn in turns[start:] for message in turn] for start in range(4)]
    given = {"chat_memory": history, "return_messages": True}
    for size in range(1, 21):
        window = ToolAwareMemory(ConversationBufferWindowMemory(k=size, **given), "messages")
        assert load(window, sync=sync) == endings[max(4 - size, 0)]
        tokens = ConversationTokenBufferMemory(llm=CountingModel([]), max_token_limit=size, **given)
        loaded = load(ToolAwareMemory(tokens, "messages"), sync=sync)
        assert_valid(loaded)
        assert len(loaded) <= size
        if size >= len(turns[2]):  # a turn larger than the whole budget is shortened
            assert loaded == next(ending for ending in endings if len(ending) <= size)
    assert transcript(history) == everything


@either_way
def test_an_interrupted_call_gets_a_result_on_read_only(history, sync):
    history.add_messages(crashed_turn())
    memory = ToolAwareMemory(ConversationBufferMemory(chat_memory=history, return_messages=True), "messages")
    *stored, unknown = load(memory, sync=sync)
    assert stored == transcript(history) == crashed_turn()
    assert (unknown.tool_call_id, unknown.status) == ("b", "error")


@pytest.mark.parametrize("kind", ["summary", "summary_buffer"])
def test_a_failed_summary_leaves_its_turns_in_view_until_the_next(history, kind):
    model = CountingModel([RuntimeError("rate limit"), *[lambda messages: " ".join(marks(messages[0].text))] * 4])
    memory = ToolAwareMemory(KINDS[kind](model, chat_memory=history))
    for number in range(1, 5):
        save(memory, number)
        assert marks(load(memory)) == said(1, number)
    assert "Human: q1" not in load(memory)
    assert texts(transcript(history)) == said(1, 4)


def test_a_summary_memory_built_for_each_run_summarises_each_turn_once(history):
    model = summariser()
    answers = ScriptedModel(lambda messages: "a" + messages[-1].text[1:])
    executor = create_agent_executor(answers, [], lambda *who: KINDS["summary_buffer"](model, chat_memory=history))
    for number, way in enumerate(WAYS * 2, 1):
        drive(way, executor, f"q{number}", ids())
    assert [re.findall(r"Human: (q\d)", request[0].text) for request in model.requests] == [
        [f"q{number}"] for number in range(1, 7)
    ]
    assert marks(all_text(answers.requests[-1])) == [*said(1, 7), "q8"]
    history.clear()
    drive("invoke", executor, "q9", ids())
    assert marks(all_text(answers.requests[-1])) == ["q9"]


async def test_langchain_postgres_with_only_an_async_connection(postgres_url):
    async with await psycopg.AsyncConnection.connect(postgres_url) as connection:
        await PostgresChatMessageHistory.acreate_tables(connection, "chat")
        history = PostgresChatMessageHistory("chat", str(uuid.uuid4()), async_connection=connection)
        answers = ScriptedModel(lambda messages: "a" + messages[-1].text[1:])
        executor = create_agent_executor(answers, [], KINDS["summary_buffer"](summariser(), chat_memory=history))
        for number in range(1, 5):
            assert [chunk["output"] async for chunk in executor.astream(f"q{number}")] == [f"a{number}"]
        assert marks(all_text(answers.requests[-1])) == [*said(1, 3), "q4"]
        assert texts(await history.aget_messages()) == said(1, 4)
