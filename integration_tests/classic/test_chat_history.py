"""`ChatMessageHistory` on each back end: alone, under `RunnableWithMessageHistory` and under bare classic memories."""

import asyncio
import re
import threading
import time

import psycopg
import pytest
from langchain_classic.memory import ConversationSummaryBufferMemory, ConversationTokenBufferMemory
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables.history import RunnableWithMessageHistory

from langchain_memtools import ChatMessageHistory, JobOptions, MemoryStore, Selective, Summary, Window
from langchain_memtools.classic.history import shared_store
from testkit.agents import texts, without_fillers
from testkit.classic import (
    QUIET,
    WAYS,
    CountingModel,
    RewritingMemory,
    calling,
    crashed_turn,
    drive,
    load,
    result,
    said,
    save,
    tool_turns,
)
from testkit.models import ScriptedModel
from testkit.validity import assert_valid

pytestmark = pytest.mark.filterwarnings(QUIET)
SESSION = {"configurable": {"session_id": "s"}}


@pytest.fixture
def store(url):
    with MemoryStore(url, jobs=JobOptions(thread=False)) as store:
        yield store


def add_turns(history, first, last):
    for number in range(first, last + 1):
        history.add_messages([HumanMessage(f"q{number}"), AIMessage(f"a{number}")])


def echo():
    return ScriptedModel(lambda messages: "a" + messages[-1].text[1:])


def test_messages_read_back_as_added_and_only_for_their_owner(store):
    odd = "a:b {c}* '\0 é"
    messages = [
        AIMessage("Welcome"),
        HumanMessage("col1\0col2"),
        calling("a"),
        ToolMessage("none", tool_call_id="a", name="poll", status="error", artifact={"n": 1}),
        AIMessage("Sorry"),
        HumanMessage(""),
        SystemMessage("Be brief"),
    ]
    asyncio.run(ChatMessageHistory(store, odd, "ann").aadd_messages(messages))
    history = ChatMessageHistory(store, odd, "ann")
    assert history.messages == asyncio.run(history.aget_messages()) == messages
    assert ChatMessageHistory(store, odd, "bob").messages == ChatMessageHistory(store, odd).messages == []
    asyncio.run(history.aclear())
    assert history.messages == history.session.transcript() == []


def test_a_write_renews_the_lifetime_and_then_all_expires(store):
    history = ChatMessageHistory(store, "s", ttl=100)
    add_turns(history, 1, 1)
    first = history.session.info().expires_at
    add_turns(history, 2, 2)
    assert history.session.info().expires_at > first
    add_turns(ChatMessageHistory(store, "s", ttl=0.05), 3, 3)
    time.sleep(0.1)
    assert history.messages == []


def test_histories_built_from_a_url_share_their_connections(postgres_url):
    histories = [ChatMessageHistory(postgres_url, f"s{number}") for number in range(40)]
    for history in histories:
        add_turns(history, 1, 1)
    with psycopg.connect(postgres_url) as connection:
        [(open_now,)] = connection.execute("select count(*) from pg_stat_activity where datname = current_database()")
    shared_store(postgres_url).close()
    assert open_now <= 4


def test_every_window_holds_whole_turns(store):
    turns = tool_turns()
    everything = [message for turn in turns for message in turn]
    ChatMessageHistory(store, "s").add_messages(everything)
    endings = [[message for turn in turns[start:] for message in turn] for start in range(4)]
    for size in range(1, 21):
        history = ChatMessageHistory(store, "s", strategy=Window(messages=size))
        expected = next((ending for ending in endings if len(ending) <= size), endings[-1])
        assert history.messages == asyncio.run(history.aget_messages()) == expected
    assert history.session.transcript() == everything


def test_a_failed_summary_loses_nothing_and_is_made_later(store, caplog):
    model = ScriptedModel([RuntimeError("rate limit"), "the summary"])
    history = ChatMessageHistory(store, "s", strategy=Summary(model, keep=Window(turns=2), every=1))
    add_turns(history, 1, 3)
    assert texts(history.messages) == said(1, 3)
    assert "rate limit" in caplog.text
    asyncio.run(history.aadd_messages([HumanMessage("q4"), AIMessage("a4")]))
    summary, *recent = texts(without_fillers(history.messages))
    assert "the summary" in summary
    assert recent == said(3, 4)
    assert all(text in model.requests[1][-1].text for text in said(1, 2))
    assert texts(history.session.transcript()) == said(1, 4)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("strategy", [None, Window(turns=2)], ids=repr)
def test_a_chain_is_sent_native_calls_and_a_result_for_an_interrupted_one(store, way, strategy):
    stored = [HumanMessage("book"), calling("t"), result("t"), AIMessage("Booked."), *crashed_turn()]
    store.session("s").add_messages(stored)
    model = ScriptedModel(["Yes."])
    chain = RunnableWithMessageHistory(model, lambda id: ChatMessageHistory(store, id, strategy=strategy))
    drive(way, chain, "still there?", SESSION)
    *earlier, unknown, question = without_fillers(model.requests[0])
    assert_valid(model.requests[0])
    assert earlier == stored
    assert (unknown.tool_call_id, unknown.status, question.text) == ("b", "error", "still there?")
    assert texts(store.session("s").transcript()) == [*texts(stored), "still there?", "Yes."]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize(
    "strategy",
    [Window(turns=1), Selective(), Summary(ScriptedModel(lambda _: "so far"), keep=Window(turns=1))],
    ids=["window", "selective", "summary"],
)
def test_a_chain_saves_each_message_once(store, way, keyed, strategy):
    prompt = ChatPromptTemplate([("placeholder", "{history}"), ("human", "{input}")])
    keys = {"input_messages_key": "input", "history_messages_key": "history"} if keyed else {}
    history = ChatMessageHistory(store, "s", strategy=strategy)
    chain = RunnableWithMessageHistory(prompt | echo() if keyed else echo(), lambda id: history, **keys)
    for text in ("q1", "q1", "q2", "q3"):
        drive(way, chain, {"input": text} if keyed else text, SESSION)
    assert texts(history.session.transcript()) == said(1, 1) + said(1, 3)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("before", "meanwhile"), [(0, 1), (1, 0)], ids=["grows", "shrinks"])
def test_a_chain_saves_its_own_turn_when_the_window_changes_under_it(store, way, before, meanwhile):
    turns, session = tool_turns(), store.session("s")
    session.add_messages(turns[before])

    def answer(messages):
        session.add_messages(turns[meanwhile])
        return "a9"

    history = ChatMessageHistory(store, "s", strategy=Window(turns=1))
    drive(way, RunnableWithMessageHistory(ScriptedModel(answer), lambda id: history), "q9", SESSION)
    assert texts(session.transcript()) == texts(turns[before] + turns[meanwhile]) + said(9, 9)


class PassingOn(ChatMessageHistory):
    @property
    def messages(self):
        return super().messages

    async def aget_messages(self):
        return await super().aget_messages()


class Filtering(ChatMessageHistory):
    @property
    def messages(self):
        return [message for message in super().messages if message.type != "system"]

    async def aget_messages(self):
        return list(await super().aget_messages())


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", [PassingOn, Filtering])
def test_a_subclass_saves_its_own_turn_when_the_history_grows_under_it(store, way, kind):
    history = kind(store, "s")

    def answer(messages):
        add_turns(history, len(messages), len(messages))
        return "a9"

    chain = RunnableWithMessageHistory(ScriptedModel(answer), lambda id: history)
    for _ in range(2):
        drive(way, chain, "q9", SESSION)
    assert texts(history.session.transcript()) == said(1, 1) + said(9, 9) + said(5, 5) + said(9, 9)


def test_a_run_that_failed_keeps_nothing_from_the_next(store):
    model, history = ScriptedModel([RuntimeError("down"), "a2"]), ChatMessageHistory(store, "s")
    chain = RunnableWithMessageHistory(model, lambda id: history)
    with pytest.raises(RuntimeError):
        chain.invoke("q0", SESSION)
    add_turns(ChatMessageHistory(store, "s"), 1, 1)
    chain.invoke("q2", SESSION)
    assert texts(model.requests[-1]) == ["q1", "a1", "q2"]
    assert texts(history.messages) == said(1, 2)


def test_overlapping_runs_on_one_history_object_each_save_their_turn(store):
    together = threading.Barrier(4, timeout=30)

    def answer(messages):
        together.wait()
        return "a" + messages[-1].text[1:]

    history = ChatMessageHistory(store, "s", strategy=Window(turns=3))
    chain = RunnableWithMessageHistory(ScriptedModel(answer), lambda id: history)
    chain.batch([f"q{number}" for number in range(1, 9)], {**SESSION, "max_concurrency": 4})
    assert sorted(texts(history.session.transcript())) == sorted(said(1, 8))


@pytest.mark.parametrize("sync", [True, False])
def test_a_bare_summary_buffer_summarises_each_message_once(store, sync):
    model, history = CountingModel(lambda _: "so far"), ChatMessageHistory(store, "s")
    memory = ConversationSummaryBufferMemory(llm=model, chat_memory=history, max_token_limit=4, return_messages=True)
    for number in range(1, 7):
        save(memory, number, sync=sync)
    assert [text for request in model.requests for text in re.findall(r"\b[qa]\d", request[0].text)] == said(1, 4)
    assert texts(load(memory, sync=sync)) == ["so far", *said(5, 6)]
    assert texts(history.session.transcript()) == said(1, 6)
    memory.clear()
    assert load(memory) == history.session.transcript() == []


def test_a_bare_token_buffer_keeps_its_limit_and_forgets_a_deleted_message(store):
    history = ChatMessageHistory(store, "s")
    memory = ConversationTokenBufferMemory(
        llm=CountingModel([]), chat_memory=history, max_token_limit=4, return_messages=True
    )
    for number in range(1, 5):
        save(memory, number)
    assert texts(load(memory)) == said(3, 4)
    assert texts(history.session.transcript()) == said(1, 4)
    history.session.delete_message(history.session.events()[-1].id)
    assert "a4" not in texts(load(memory))


@pytest.mark.parametrize("how", ["assign", "slice"])
def test_a_bare_memory_that_rewrites_leaves_the_transcript_whole(store, how):
    history = ChatMessageHistory(store, "s")
    memory = RewritingMemory(chat_memory=history, how=how)
    for number in range(1, 6):
        save(memory, number)
    assert texts(load(memory)) == ["dropped 6", *said(4, 5)]
    assert texts(history.session.transcript()) == said(1, 5)


def test_assigning_saves_only_what_is_new(store):
    history = ChatMessageHistory(store, "s")
    history.messages = [SystemMessage("rules"), HumanMessage("q1"), AIMessage("a1")]
    history.messages += [HumanMessage("q1"), AIMessage("a1")]
    history.messages = [*history.messages[-2:], HumanMessage("q2")]
    assert texts(history.messages) == ["q1", "a1", "q2"]
    assert texts(history.session.transcript()) == ["rules", "q1", "a1", "q1", "a1", "q2"]
