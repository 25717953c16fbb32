"""Handing over and erasing all that is stored about one user."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from integration_tests.contract.support import echo_model, everything_in, texts
from langchain_memtools import create_memory_agent
from testkit.models import ScriptedModel


@pytest.fixture
def store(open_store):
    store = open_store(model=echo_model(), extract=True)
    store.views.create("profile", refresh="continuous")
    store.views.create("everyone", refresh="continuous", across_users=True)
    return store


def fill(store, name, memories):
    user = store.user(name)
    user.remember_many([{"text": f"{name} fact {n}", "id": n, "ttl": 10_000} for n in range(memories)])
    user.update(0, f"{name} changed")
    user.collections.create(f"{name} shelf")
    user.session(f"{name} chat", ttl=10_000).add_messages([f"{name} speaks", AIMessage("yes")])
    store.session("group").add_messages([f"{name} in the group"], author=name)
    store.flush()
    return user


def test_export_holds_everything_of_the_user_and_nothing_else(store):
    user = fill(store, "CARLA", 3)
    fill(store, "DMITRI", 1)
    exported = user.export()
    counts = {"memories": 4, "versions": 1, "collections": 2, "sessions": 1, "messages": 2, "group_messages": 1}
    assert {name: count for name, count in exported["counts"].items() if count} == counts | {"views": 1}
    assert json.loads(json.dumps(exported)) == exported
    assert "DMITRI" not in json.dumps(exported)
    assert exported["memories"][0]["versions"][0]["text"] == "CARLA fact 0"
    assert exported["memories"][-1]["sources"][0]["messages"] == [{"type": "human", "text": "CARLA speaks"}]
    assert exported["group_messages"][0]["message"]["content"] == "CARLA in the group"
    assert not any(store.user("nobody").export()["counts"].values())


def test_erase_leaves_nothing_of_the_user_and_all_of_everyone_else(store, store_url):
    user, other = fill(store, "CARLA", 250), fill(store, "DMITRI", 3)
    before = other.export()
    other.session("DMITRI chat", ttl=10_000).add_messages(["CARLA as a guest"], author="CARLA", extract=False)
    user.session("CARLA chat").add_messages(["a visit"], author="DMITRI")
    user.session("unread").add_messages(["CARLA, with jobs still queued"])
    counts = user.erase()
    expected = {"memories": 251, "versions": 1, "sessions": 2, "messages": 4, "group_messages": 2, "views": 1}
    assert {name: counts[name] for name in expected} == expected
    assert "CARLA" not in everything_in(store_url)
    store.flush()
    assert "CARLA" not in everything_in(store_url)
    assert (other.export(), store.users()) == (before, ["DMITRI"])
    assert texts(store.session("group").transcript()) == ["DMITRI in the group"]
    assert not any(user.erase().values())
    user.remember("back again")
    assert texts(user.recall("CARLA fact back")) == ["back again"]


def test_erase_clears_the_users_threads_from_a_checkpointer(open_store):
    store, saver = open_store(), InMemorySaver()
    agent = create_memory_agent(
        ScriptedModel(lambda _: "ok"), store=getattr(store, "target", store), checkpointer=saver
    )
    runs = [("ann", "t1", "t1"), ("ann", "s2", "t2"), ("bob", "t3", "t3"), ("ann", "t3", "t4")]
    for user, session, thread in runs:
        config = {"configurable": {"user_id": user, "session_id": session, "thread_id": thread}}
        agent.invoke({"messages": [HumanMessage("hi")]}, config)
    assert store.user("ann").erase(saver)["threads"] == 3
    assert {one.config["configurable"]["thread_id"] for one in saver.list(None)} == {"t3"}


def test_erase_leaves_an_anonymous_thread_named_like_the_users_conversation(open_store):
    store, saver, config = open_store(), InMemorySaver(), {"configurable": {"thread_id": "s1"}}
    agent = create_memory_agent(ScriptedModel(["ok"]), store=getattr(store, "target", store), checkpointer=saver)
    agent.invoke({"messages": "hi"}, config)
    store.user("ann").session("s1").add_messages(["hello"])
    assert (store.user("ann").erase(saver)["threads"], bool(saver.get_tuple(config))) == (0, True)
    assert store.shared.erase(saver, conversations=True)["threads"] == 1
