"""Facts follow the branch of the conversation that they were drawn from."""

import json

import pytest
from langchain_core.messages import HumanMessage

from integration_tests.contract.support import echo, everything_in, facts, texts
from langchain_memtools import MemoryStore, NotFound, create_memory_agent, transfer
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls


@pytest.fixture
def store(open_store):
    return open_store(model=ScriptedModel(echo), extract=True)


def say(store, text, id, session="s", **options):
    store.user("ann").session(session).add_messages([HumanMessage(text, id=id)], **options)
    store.flush()


def test_a_fact_leaves_with_its_message_and_comes_back_with_it(store, ann):
    store.views.create("profile", "Describe them.")
    say(store, "I row on Sundays", "a")
    say(store, "I have a ZEBRA", "b")
    store.views.refresh("profile", "ann")
    before = list(ann.list())
    ann.session("s").rewind("b")
    assert texts(ann.list()) == texts(ann.recall("ZEBRA")) == ["I row on Sundays"]
    assert ann.view("profile").text is None
    with pytest.raises(NotFound):
        ann.get(before[1].id)
    assert texts_aside(ann) == ["I have a ZEBRA"]
    say(store, "I have a cat", "c")
    ann.session("s").switch("b")
    assert list(ann.list()) == before
    store.flush()
    assert (list(ann.list()), len(ann.sources(before[1].id)), texts_aside(ann)) == (before, 1, ["I have a cat"])
    assert ann.recall("ZEBRA", k=1, mode="vector")[0].memory == before[1]


def texts_aside(ann):
    return [memory["text"] for memory in ann.export()["memories_set_aside"]]


def test_the_fact_that_was_replaced_is_served_again(open_store):
    moved = facts({"text": "Lives in Rome", "evidence": ["m1"], "replaces": "f1"})
    store = open_store(model=ScriptedModel([moved]), extract=True)
    ann = store.user("ann")
    ann.remember("Lives in Oslo", "home")
    say(store, "I live in Rome", "a")
    chat = ann.session("s")
    chat.rewind("a")
    assert (texts(ann.recall("Oslo", mode="vector", min_similarity=0.5)), ann.versions("home")) == (
        ["Lives in Oslo"],
        [],
    )
    chat.switch("a")
    assert texts([*ann.versions("home"), ann.get("home")]) == ["Lives in Oslo", "Lives in Rome"]
    chat.rewind("a")
    ann.update("home", "Lives in Bern")
    chat.switch("a")
    assert texts([*ann.versions("home"), ann.get("home")]) == ["Lives in Oslo", "Lives in Rome", "Lives in Bern"]


@pytest.mark.parametrize("while_writing", [False, True])
def test_no_view_shows_a_fact_that_gave_way_to_the_older_one(open_store, while_writing):
    def reply(request):
        if "<transcript" in request[-1].text:
            return facts({"text": "Lives in Rome", "evidence": ["m1"], "replaces": "f1"})
        if while_writing:
            open_store().user("ann").session("s").rewind("a")
        return echo

    store = open_store(model=ScriptedModel(reply), extract=True)
    store.user("ann").remember("Lives in Oslo", "home")
    say(store, "I live in Rome", "a")
    store.views.create("all", "Describe them.", across_users=True)
    store.views.refresh("all")
    assert ("Rome" in store.views.result("all").text) != while_writing
    store.user("ann").session("s").rewind("a")
    assert "Rome" not in (store.views.result("all").text or "")


def test_a_fact_with_another_ground_stays(store, ann):
    ann.remember("I have a dog")
    say(store, "I have a cat", "a", session="other")
    for id, text in enumerate(["I have a cat", "I have a dog", "I have a fish", "I have a hen"]):
        say(store, text, str(id))
    ann.update(ann.recall("fish")[0].memory.id, "Has a goldfish")
    ann.session("other").delete()
    ann.session("s").rewind("0")
    assert sorted(texts(ann.list())) == ["Has a goldfish", "I have a cat", "I have a dog"]


def test_what_the_remember_tool_saved_follows_its_turn(open_store):
    store = open_store()
    ann = store.user("ann")
    ann.remember("Lives in Oslo", "home")
    saving = [
        calls("remember_knowledge", content="Has a dog"),
        calls("remember_knowledge", content="In Rome", id="home"),
    ]
    agent = create_memory_agent(ScriptedModel([*saving, "Noted."]), store=getattr(store, "target", store))
    message = HumanMessage("I moved to Rome with my dog", id="a")
    agent.invoke({"messages": [message]}, {"configurable": {"user_id": "ann", "session_id": "s"}})
    ann.session("s").rewind("a")
    assert texts(ann.list()) == ["Lives in Oslo"]
    ann.session("s").switch("a")
    assert texts(ann.list()) == ["In Rome", "Has a dog"]


def test_a_rewritten_message_leaves_no_fact_of_what_was_removed(store, store_url, ann):
    say(store, "My card is ZEBRA", "a", key="k")
    say(store, "My card is ZEBRA", "a", key="k")
    assert texts(ann.list()) == ["My card is ZEBRA"]
    ann.session("s").add_messages([HumanMessage("My card is hidden", id="a")], key="k")
    assert "ZEBRA" not in everything_in(store_url)
    store.flush()
    assert texts(ann.list()) == ["My card is hidden"]


def test_forgetting_and_erasing_reach_what_is_set_aside(store, store_url, ann):
    chat = ann.session("s")
    say(store, "I have a ZEBRA", "a")
    chat.rewind("a")
    say(store, "I have a ZEBRA", "b")
    ann.forget(ann.list().items[0].id)
    chat.switch("a")
    store.flush()
    assert list(ann.list()) == []
    say(store, "I have an OKAPI", "c")
    chat.rewind("c")
    ann.erase()
    assert "OKAPI" not in everything_in(store_url)


def test_an_export_carries_what_is_set_aside(store, ann):
    say(store, "I have a cat", "a")
    ann.session("s").rewind("a")
    with MemoryStore(":memory:", WordEmbeddings(256)) as copy:
        lines = [*map(json.dumps, transfer.export_lines(getattr(store, "target", store)))]
        assert transfer.import_lines(copy, lines).unreadable == []
        assert list(copy.user("ann").list()) == []
        copy.user("ann").session("s").switch("a")
        assert texts(copy.user("ann").list()) == ["I have a cat"]


def test_a_fact_goes_with_a_message_that_is_dropped_from_its_key(store, ann):
    said = [HumanMessage("I row on Sundays"), HumanMessage("I have a ZEBRA")]
    ann.session("s").add_messages(said, key="k")
    store.flush()
    assert len(list(ann.list())) == 2
    ann.session("s").add_messages(said[:1], key="k")
    assert texts(ann.list()) == ["I row on Sundays"]
    assert "ZEBRA" not in json.dumps(ann.export())
