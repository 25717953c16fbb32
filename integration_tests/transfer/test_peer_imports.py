"""Imports from mem0, LangMem and LangGraph. The first two wrote `peers/peers.sql`; LangGraph writes here itself."""

import functools
import json
import operator
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.store.postgres import PostgresStore
from typer.testing import CliRunner

from integration_tests.contract.support import everything_in, run_sql, texts
from langchain_memtools import Conflict, InvalidInput, NotFound, create_memory_agent
from langchain_memtools.cli import app
from langchain_memtools.graph import GraphStore, load_context, recall_memories, save_messages
from langchain_memtools.transfer import Owners, import_graph_store, import_history, import_vectors
from testkit.embeddings import WordEmbeddings
from testkit.filled_store import open_store
from testkit.models import ScriptedModel, calls

DIMENSIONS = 16
import_mem0 = functools.partial(import_vectors, table="mem0")


@pytest.fixture
def peers(postgres_url):
    run_sql(postgres_url, (Path(__file__).parent / "peers" / "peers.sql").read_text())
    return postgres_url


@pytest.fixture
def model():
    return WordEmbeddings(DIMENSIONS)


@pytest.fixture
def store(model):
    with open_store(embeddings=model) as store:
        yield store


def by_text(scope):
    return {memory.text: memory for memory in scope.list()}


def test_mem0s_memories_keep_their_users_times_metadata_and_vectors(store, model, peers):
    report = import_mem0(store, peers)
    assert report.added == {"memories": 4} and len(model.texts) == 1
    assert ["no user" in note.reason for note in report.unreadable] == [True]
    ann, bob = by_text(store.user("ann")), by_text(store.user("bob"))
    assert (set(ann), set(bob)) == ({"Keeps bees", "Drinks green tea"}, {"Lives in Oslo", "Has a parking permit"})
    tea = ann["Drinks green tea"]
    assert tea.metadata == {"cups": 3, "agent_id": "cafe", "user_id": "ann", "role": "user"}
    ((created,),) = run_sql(peers, f"SELECT payload ->> 'created_at' FROM mem0 WHERE id = '{tea.id}'")
    assert tea.created_at == datetime.fromisoformat(created)
    assert abs(bob["Has a parking permit"].expires_at - datetime(2100, 1, 1, tzinfo=UTC)).total_seconds() < 60
    assert store.user("ann").recall("Drinks green tea", mode="vector")[0].similarity == pytest.approx(1)


def test_an_owner_takes_only_the_memories_that_have_no_user(store, peers):
    import_mem0(store, peers, Owners(shared=True, tenant_id="acme"))
    acme = store.tenant("acme")
    assert texts(acme.shared.list()) == ["Answers briefly"] and acme.users() == ["ann", "bob"] and not store.users()


def test_langmems_items_become_memories(store, model, peers):
    report = import_graph_store(store, peers)
    assert report.added == {"memories": 4} and not report.unreadable and len(model.texts) == 1
    ann = by_text(store.user("ann"))
    assert texts(store.user("bob").list()) == ["Lives in Oslo"]
    (structured,) = set(ann) - {"Drinks green tea", "Keeps bees"}
    assert json.loads(structured) == {"topic": "seat", "choice": "aisle"}
    assert ann[structured].metadata == {"namespace": "memories.ann", "schema": "Preference"}
    assert texts(store.user("ann").recall("green tea", k=1)) == ["Drinks green tea"]


@pytest.mark.parametrize("copy", [import_mem0, import_graph_store], ids=["mem0", "langmem"])
def test_a_dry_run_and_a_second_run_change_nothing(url, model, peers, copy):
    with open_store(url, embeddings=model) as store:
        assert copy(store, peers, dry_run=True).added == {"memories": 4} and store.users() == []
        copy(store, peers)
        store.user("ann").forget(by_text(store.user("ann"))["Keeps bees"].id)
        again = copy(store, peers)
        assert not again.added and again.unchanged == {"memories": 3} and len(again.kept) == 1


@pytest.mark.parametrize("copy", [import_mem0, import_graph_store], ids=["mem0", "langmem"])
def test_vectors_of_another_model_are_refused(peers, copy):
    with open_store(embeddings=WordEmbeddings(DIMENSIONS, "other")) as store:
        with pytest.raises(Conflict, match="--reembed"):
            copy(store, peers)
        assert copy(store, peers, reembed=True).added == {"memories": 4}


@pytest.fixture
def theirs(postgres_url):
    index = {"dims": DIMENSIONS, "embed": WordEmbeddings(DIMENSIONS)}
    with PostgresStore.from_conn_string(postgres_url, index=index) as theirs:
        theirs.setup()
        yield theirs


def test_other_items_go_to_a_graph_store_with_their_vectors(store, model, theirs, postgres_url, monkeypatch):
    monkeypatch.setattr("langchain_memtools.interop.tables.graph_source.PAGE", 2)
    theirs.put(("users", "ann", "notes"), "pets", {"lines": ["a red parrot", "two cats"]}, index=["lines[*]"], ttl=60)
    theirs.put(("users", "ann", "notes"), "car", {"text": "a blue van"})
    theirs.put(("settings",), "file", {"content": "x", "encoding": "utf-8"})
    theirs.put(("settings",), "gone", {"a": 1}, ttl=-1)
    assert import_graph_store(store, postgres_url, dry_run=True).added == {"items": 3} and not store.users()
    assert import_graph_store(store, postgres_url).added == {"items": 3}
    ours, model.batches[:] = GraphStore(store), []
    found, expected = (one.search(("users", "ann"), query="two cats", refresh_ttl=False) for one in (ours, theirs))
    assert [(one.key, one.value, one.created_at, pytest.approx(one.score, abs=1e-5)) for one in found] == [
        (one.key, one.value, one.created_at, one.score) for one in expected
    ]
    assert model.texts == ["two cats"]
    theirs.put(("settings",), "file", {"content": "y", "encoding": "utf-8"})
    again = import_graph_store(store, postgres_url)
    assert (again.updated, again.unchanged) == ({"items": 1}, {"items": 2})
    store.user("ann").erase()
    assert ours.list_namespaces() == [("settings",)]


def test_a_store_without_an_index_needs_no_model(postgres_url):
    with PostgresStore.from_conn_string(postgres_url) as theirs, open_store(embeddings=None) as store:
        theirs.setup()
        theirs.put(("memories",), "one", {"content": "Opens at nine"})
        assert "no user" in import_graph_store(store, postgres_url).unreadable[0].reason
        import_graph_store(store, postgres_url, Owners(shared=True))
        assert texts(store.shared.recall("opens")) == ["Opens at nine"]


@pytest.mark.parametrize("start", [("memories", "acme"), ("chat",), ()])
def test_whose_namespace_it_is_is_never_guessed(store, theirs, postgres_url, start):
    for user in ("ann", "bob"):
        theirs.put((*start, user), "one", {"content": f"About {user}"})
    with pytest.raises(InvalidInput, match="--user-label"):
        import_graph_store(store, postgres_url, Owners(shared=True))
    import_graph_store(store, postgres_url, user_of=lambda namespace: namespace[len(start)])
    assert [texts(store.user(user).list()) for user in store.users()] == [["About ann"], ["About bob"]]


@pytest.fixture
def saver(postgres_url):
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        yield saver


def config(thread="t1", **more):
    return {"configurable": {"thread_id": thread, **more}}


def echoing(saver, reducer=add_messages, key="messages"):
    def reply(state):
        return {key: [AIMessage(f"re: {state[key][-1].text}")]}

    builder = StateGraph(TypedDict("State", {key: Annotated[list, reducer]}))
    return builder.add_node(reply).add_edge(START, "reply").compile(checkpointer=saver)


def say(graph, text, where, key="messages"):
    graph.invoke({key: [HumanMessage(text)]}, where)


def test_an_agents_thread_keeps_its_user_and_tool_calls(url, saver, postgres_url):
    @tool
    def stock(sku: str, id: int) -> str:
        """Looks up a part."""
        return "three left"

    script = [calls("stock", sku="K4", id=7), "We have three."]
    agent = create_agent(ScriptedModel(script), [stock], checkpointer=saver)
    say(agent, "Any K4 left?", config(user_id="ann"))
    with open_store(url) as store:
        assert import_history(store, postgres_url, dry_run=True).added == {"messages": 4, "conversations": 1}
        assert store.users() == []
        import_history(store, postgres_url)
        assert store.user("ann").session("t1").transcript() == agent.get_state(config()).values["messages"]
        store.flush()
        assert store.user("ann").recall_messages("K4")[0].session_id == "t1"


@pytest.mark.parametrize("keeps_checkpointer", [False, True])
def test_an_imported_thread_goes_on_with_nothing_said_twice(store, saver, postgres_url, keeps_checkpointer):
    ann = config(user_id="ann")
    say(create_agent(ScriptedModel(["First reply"]), checkpointer=saver), "one", ann)
    import_history(store, postgres_url)
    model = ScriptedModel(["Second reply"])
    say(create_memory_agent(model, store=store, checkpointer=saver if keeps_checkpointer else None), "two", ann)
    assert texts(model.requests[0])[-3:] == ["one", "First reply", "two"]
    import_history(store, postgres_url)
    assert texts(store.user("ann").session("t1").transcript()) == ["one", "First reply", "two", "Second reply"]


def test_a_thread_that_the_agent_has_already_taken_over_is_not_doubled(store, saver, postgres_url):
    ann = config(user_id="ann")
    say(create_agent(ScriptedModel(["First reply"]), checkpointer=saver), "one", ann)
    say(create_memory_agent(ScriptedModel(["Second reply"]), store=store, checkpointer=saver), "two", ann)
    import_history(store, postgres_url)
    assert texts(store.user("ann").session("t1").transcript()) == ["one", "First reply", "two", "Second reply"]


def test_what_the_memory_nodes_put_into_a_state_is_not_imported(store, saver, postgres_url):
    store.user("ann").remember("Drinks green tea")
    steps = [("load", load_context(store)), ("recall", recall_memories(store))]
    steps += [("reply", lambda state: {"messages": [AIMessage("Noted")]}), ("save", save_messages(store))]
    graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "load").compile(checkpointer=saver)
    for text in ("one", "Is green tea my drink?"):
        say(graph, text, config(user_id="ann"))
    assert import_history(store, postgres_url).added.total() == 0


def _replay(messages, writes):
    return functools.reduce(add_messages, writes, messages)


@pytest.mark.parametrize(
    "reducer",
    [add_messages, operator.add, DeltaChannel(_replay), DeltaChannel(_replay, snapshot_frequency=3)],
    ids=["whole", "no-ids", "deltas", "snapshots"],
)
def test_messages_keep_their_times_and_a_later_run_adds_the_new_ones(store, saver, postgres_url, reducer):
    graph, spans = echoing(saver, reducer), []
    for text in ("one", "two"):
        start = time.time()
        say(graph, text, config(user_id="ann"))
        spans += [(start, time.time())] * 2
    import_history(store, postgres_url)
    ann = store.user("ann")
    times = [event.at for event in ann.session("t1").events()]
    assert [start <= at.timestamp() <= end for (start, end), at in zip(spans, times, strict=True)] == [True] * 4
    assert [(one.created_at, one.updated_at) for one in ann.sessions()] == [(times[0], times[-1])]
    say(graph, "three", config(user_id="ann"))
    again = import_history(store, postgres_url)
    assert (again.added["messages"], again.unchanged["messages"]) == (2, 4)
    assert texts(ann.session("t1").transcript()) == texts(graph.get_state(config()).values["messages"])


def test_a_lifetime_starts_with_the_import(saver, postgres_url):
    say(echoing(saver), "old", config(user_id="ann"))
    run_sql(postgres_url, """UPDATE checkpoints SET checkpoint = checkpoint || '{"ts": "2024-03-01T10:00:00+00:00"}'""")
    with open_store(session_ttl=3600) as store:
        import_history(store, postgres_url)
        assert [event.at.year for event in store.user("ann").session("t1").events()] == [2024, 2024]


def test_what_was_removed_or_left_on_another_branch_stays_out(store, saver, postgres_url):
    graph = echoing(saver)
    say(graph, "private", config())
    fork = graph.get_state(config())
    say(graph, "abandoned", config())
    say(graph, "kept", fork.config)
    graph.update_state(config(), {"messages": [RemoveMessage(one.id) for one in fork.values["messages"]]})
    import_history(store, postgres_url, Owners("ann"))
    assert texts(store.user("ann").session("t1").transcript()) == ["kept", "re: kept"]


def test_a_thread_goes_to_one_user_or_is_reported(store, saver, postgres_url):
    graph = echoing(saver)
    for thread, more in [("mixed", {"user_id": "ann"}), ("mixed", {"user_id": "bob"}), ("own", {"customer": 7})]:
        say(graph, "hello", config(thread, **more))
    report = import_history(store, postgres_url)
    assert [note.reason.split(",")[0] for note in report.unreadable] == [
        "its runs name more than one user",
        "its runs have no 'user_id'",
    ]
    assert store.users() == []
    import_history(store, postgres_url, Owners(metadata_key="customer"))
    assert store.users() == ["7"]


def test_a_thread_stays_in_the_tenant_that_its_runs_name(store, saver, postgres_url):
    for tenant in ("acme", "globex"):
        say(echoing(saver), f"from {tenant}", config(tenant, user_id="ann", tenant_id=tenant))
    assert "another tenant" in import_history(store, postgres_url, Owners(tenant_id="acme")).unreadable[0].reason
    import_history(store, postgres_url)
    chats = {id: [chat.id for chat in store.tenant(id).user("ann").sessions()] for id in store.tenants()}
    assert chats == {"acme": ["acme"], "globex": ["globex"]} and store.users() == []


def test_another_state_key_in_another_schema(store, postgres_url):
    run_sql(postgres_url, 'CREATE SCHEMA "Agents"')
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.conn.execute('SET search_path = "Agents"')
        saver.setup()
        say(echoing(saver, key="chat"), "hello", config(user_id="ann"), key="chat")
    copy = functools.partial(import_history, store, postgres_url, table="Agents.checkpoints")
    assert "--column message=KEY" in copy().unreadable[0].reason
    assert copy(columns={"message": "chat"}).added["messages"] == 2


def test_a_thread_that_cannot_be_read_does_not_stop_the_rest(store, saver, postgres_url):
    for thread in ("a", "b"):
        say(echoing(saver), "hello", config(thread, user_id="ann"))
    run_sql(postgres_url, "UPDATE checkpoint_blobs SET type = 'pickle' WHERE thread_id = 'a'")
    report = import_history(store, postgres_url)
    assert report.added["conversations"] == 1 and "cannot be read" in report.unreadable[0].reason


@pytest.mark.parametrize("copy", [import_history, import_vectors, import_graph_store])
def test_an_unknown_table_is_named(store, postgres_url, copy):
    run_sql(postgres_url, "CREATE TABLE orders (number int)")
    with pytest.raises(NotFound, match="'mem1'"):
        copy(store, postgres_url, Owners("ann"), table="mem1")
    with pytest.raises(InvalidInput, match="orders"):
        copy(store, postgres_url, Owners("ann"), table="orders")


def test_the_command_tells_the_sources_apart_and_only_reads(peers, saver, sqlite_url):
    say(echoing(saver), "hello", config(user_id="cy"))
    before = everything_in(peers)

    def run(*options, code=0):
        common = ["--url", sqlite_url, "--embeddings", "none", "--reembed"]
        result = CliRunner().invoke(app, ["import", peers, *common, *options], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    assert "checkpoints, mem0, store. Choose one" in run(code=2)
    assert "--user-label does not apply" in run("--table", "mem0", "--user-label", "1", code=2)
    assert "memories 4" in run("--table", "mem0", code=3)
    assert "memories 4" in run("--table", "store", "--user-label", "1", "--collection", "langmem")
    assert "messages 2" in run("--table", "checkpoints")
    with open_store(sqlite_url, embeddings=None) as store:
        assert store.users() == ["ann", "bob", "cy"]
    assert everything_in(peers) == before
