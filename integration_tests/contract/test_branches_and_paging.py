"""What a chat front end needs of a conversation: branches, titles and pages."""

import json
import math

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from integration_tests.contract.support import everything_in
from langchain_memtools import InvalidInput, MemoryStore, NotFound, Summary, Window, create_memory_agent
from langchain_memtools.transfer import export_lines, import_lines
from testkit.agents import ids, texts
from testkit.models import ScriptedModel


def say(chat, *names):
    for name in names:
        chat.add_messages([HumanMessage(name, id=name), AIMessage(f"re {name}", id=f"re {name}")])


def asked(chat):
    return texts(chat.transcript())[::2]


@pytest.fixture
def chat(ann):
    """Oslo has two alternatives after it, and Bergen has one."""
    chat = ann.session("s")
    say(chat, "hello", "Oslo", "tea")
    chat.rewind("tea")
    say(chat, "coffee")
    chat.rewind("Oslo")
    say(chat, "Bergen", "milk")
    return chat


def test_any_branch_can_be_made_current(chat):
    assert asked(chat) == ["hello", "Bergen", "milk"]
    for name, expected in [("tea", ["Oslo", "tea"]), ("re coffee", ["Oslo", "coffee"]), ("Bergen", ["Bergen", "milk"])]:
        chat.switch(name)
        assert asked(chat) == texts(chat.context())[::2] == ["hello", *expected]
        assert chat.info().last_message.text == f"re {expected[-1]}"
        for some in (["hello"], ["Oslo", "Bergen"], ["tea", "coffee"], ["milk"]):
            assert all([event.id for event in chat.branches(one)] == some for one in some)


def test_a_branch_outlives_the_message_that_it_hung_from(chat):
    for name in ("re hello", "re Oslo"):
        chat.delete_message(name)
    chat.switch("tea")
    assert texts(chat.transcript()) == ["hello", "Oslo", "tea", "re tea"]


def test_what_is_set_aside_is_exported_and_erased_but_not_recalled(store, store_url, ann, chat):
    def recalled():
        return {hit.message.text for hit in ann.recall_messages("Oslo Bergen", k=20)} & {"Oslo", "Bergen"}

    store.flush()
    assert recalled() == {"Bergen"}
    chat.switch("Oslo")
    assert "Bergen" not in recalled()
    store.flush()
    assert recalled() == {"Oslo"}
    assert sum(not message["current"] for message in ann.export()["sessions"][0]["messages"]) == 6
    assert ann.erase()["messages"] == 12
    assert "Bergen" not in everything_in(store_url)


def test_branches_and_details_survive_an_export(chat, store_url):
    chat.update(title="Trip", metadata={"pinned": True})
    with MemoryStore(store_url) as source, MemoryStore(":memory:") as target:
        import_lines(target, map(json.dumps, export_lines(source)))
        copy = target.user("ann").session("s")
        assert (copy.info(), copy.events()) == (chat.info(), chat.events())
        copy.switch("tea")
        assert asked(copy) == ["hello", "Oslo", "tea"]


def test_a_summary_goes_only_if_it_covers_what_is_set_aside(chat):
    chat.summarize(Summary(ScriptedModel(["Lives in Bergen."]), keep=Window(turns=1)))
    chat.rewind("milk")
    assert chat.summary() == "Lives in Bergen."
    chat.switch("Oslo")
    assert chat.summary() is None


def test_a_wrong_id_is_named(chat):
    for method in (chat.rewind, chat.switch, chat.branches, lambda id: chat.events(before=id)):
        with pytest.raises(NotFound, match="'nope'"):
            method("nope")
    with pytest.raises(InvalidInput, match="user's message"):
        chat.rewind("re hello")
    with pytest.raises(InvalidInput, match="current branch"):
        chat.transcript(before="Oslo")


def test_pages_of_a_transcript_join_up(chat):
    chat.add_messages([f"more {number}" for number in range(300)])
    pages = [chat.events(limit=41)]
    while page := chat.events(limit=41, before=pages[0][0].id):
        pages.insert(0, page)
    assert [len(page) for page in pages] == [19] + [41] * 7
    assert [event for page in pages for event in page] == chat.events()


@pytest.mark.parametrize("cursor", [lambda info: info, lambda info: info.id], ids=["info", "id"])
def test_pages_of_conversations_join_up(ann, clock, cursor):
    for number in range(7):
        say(ann.session(f"s{number}", ttl=1 if number == 3 else None), f"q{number}")
        clock.advance(number % 2)  # some are written at the same instant
    ann.session("s0").update(title="First", metadata={"tags": ["a"]})
    listed = ann.sessions(limit=2)
    while page := ann.sessions(limit=2, before=cursor(listed[-1])):
        listed += page
    assert listed == ann.sessions() == [ann.session(f"s{number}").info() for number in (6, 5, 4, 2, 1, 0)]
    assert (listed[-1].title, listed[-1].metadata, listed[-1].last_message.text) == ("First", {"tags": ["a"]}, "re q0")


def test_a_conversation_can_have_a_title_before_a_message(ann):
    chat = ann.session("new")
    chat.update(title="Plans \x00 for May", metadata={"n": 1})
    assert chat.update(metadata={}).title == "Plans \x00 for May"
    assert [(info.metadata, info.last_message) for info in ann.sessions()] == [({}, None)]
    assert chat.update(title="").title is None


def test_a_lifetime_lasts_until_another_is_set(open_store, clock):
    ann = open_store(session_ttl=3600).user("ann")

    def lifetime_after(chat):
        clock.advance(10)
        chat.add_messages(["hello"])
        info = chat.info()
        return info.expires_at and (info.expires_at - info.updated_at).total_seconds()

    assert lifetime_after(ann.session("s")) == lifetime_after(open_store().user("ann").session("s")) == 3600
    assert lifetime_after(ann.session("s", ttl=60)) == lifetime_after(ann.session("s")) == 60
    assert lifetime_after(ann.session("s", ttl=math.inf)) is lifetime_after(ann.session("s")) is None


def test_an_agents_failed_late_and_answered_turns_are_told_apart(store_url, ann):
    def edited_meanwhile(messages):
        chat.rewind(messages[-1].id)
        return "late"

    chat = ann.session("s1")
    with MemoryStore(store_url) as store:
        agent = create_memory_agent(ScriptedModel([OSError(), "fine", edited_meanwhile]), store=store, recall=False)
        with pytest.raises(OSError):
            agent.invoke({"messages": "one"}, ids())
        for text in ("two", "three"):
            agent.invoke({"messages": [HumanMessage(text, id=text)]}, ids())
    assert [(e.message.text, e.unanswered) for e in chat.events()] == [("one", True), ("two", False), ("fine", False)]
    chat.switch("three")
    assert texts(chat.context()) == ["two", "fine", "three", "late"]
