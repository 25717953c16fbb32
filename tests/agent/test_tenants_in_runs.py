"""One agent serves every tenant, and nothing that a run reaches crosses between them."""

import json
from collections import defaultdict

import pytest
from langchain.tools import ToolRuntime
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from typer.testing import CliRunner

from langchain_memtools import (
    Conflict,
    InvalidInput,
    MemoryStore,
    MemoryToolkit,
    create_agent_executor,
    create_memory_agent,
    current_identity,
    transfer,
)
from langchain_memtools.cli import app
from langchain_memtools.graph import GraphStore
from langchain_memtools.mcp import Offer, read_keys
from testkit.adapters import GRAPHS, program
from testkit.agents import all_text, ids, texts
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls

TENANTS = ["acme", "globex", None]


def within(store, tenant):
    return store if tenant is None else store.tenant(tenant)


def fine():
    return ScriptedModel(lambda messages: "Fine.")


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("kind", GRAPHS)
def test_the_same_user_and_session_in_each_tenant_are_apart(memory_store, kind, sync):
    model = fine()
    chat = program(kind, memory_store, model, recall=True, sync=sync)
    for tenant in TENANTS:
        within(memory_store, tenant).user("ann").remember(f"My budget is with {tenant}")
        chat.run({"messages": f"I told {tenant} my budget"}, ids(tenant_id=tenant))
    memory_store.flush()
    for tenant in TENANTS:
        chat.run({"messages": "What is my budget?"}, ids(tenant_id=tenant))
        assert [all_text(model.requests[-1]).count(str(one)) for one in TENANTS] == [
            2 * (one == tenant) for one in TENANTS
        ]


@pytest.mark.parametrize("kind", GRAPHS)
def test_a_thread_is_one_tenants_and_goes_with_it(memory_store, kind):
    chat = program(kind, memory_store, fine(), threads=True)
    saver = chat.runnable.checkpointer
    chat.run({"messages": "A secret"}, ids(tenant_id="acme", thread_id="s1"))
    for other in TENANTS[1:]:
        within(memory_store, other).user("ann").session("s1").add_messages(["Named like the thread"])
        assert within(memory_store, other).user("ann").erase(saver)["threads"] == 0
    for other in TENANTS[1:]:
        with pytest.raises(Conflict, match="another user"):
            chat.run({"messages": "Tell me"}, ids(tenant_id=other, thread_id="s1"))
    assert memory_store.tenant("acme").erase(saver)["threads"] == 1


def test_a_thread_that_a_tenants_visitor_began_is_its_first_users(memory_store):
    chat = program("agent as a node", memory_store, fine(), threads=True)
    for user in (None, "ann"):
        chat.run({"messages": "Hello"}, ids(user, tenant_id="acme", thread_id="t"))
    with pytest.raises(Conflict, match="another user"):
        chat.run({"messages": "Tell me"}, ids("bob", tenant_id="acme", thread_id="t"))


def test_tools_inner_agents_and_graph_items_stay_in_the_tenant(memory_store):
    inner = create_memory_agent(
        ScriptedModel([calls("remember_knowledge", content="Likes tea"), "Ok."]), store=memory_store
    )
    GraphStore(memory_store.tenant("globex")).put(("notes",), "theirs", {"n": 1})

    @tool
    def work(runtime: ToolRuntime) -> str:
        """Works."""
        inner.invoke({"messages": "Save that."})
        runtime.store.put(("notes",), "ours", {"n": 2})
        user, session = who = current_identity()
        return f"{who.tenant_id} {user} {session} {[item.key for item in runtime.store.search(())]}"

    agent = create_memory_agent(ScriptedModel([calls("work"), "Done."]), [work], memory_store)
    assert agent.invoke({"messages": "Go"}, ids(tenant_id="acme"))["messages"][2].text == "acme ann s1 ['ours']"
    assert texts(memory_store.tenant("acme").user("ann").list()) == ["Likes tea"]
    assert (memory_store.users(), GraphStore(memory_store).search(())) == ([], [])


@pytest.mark.parametrize("tenant", [None, "acme"])
def test_erasure_reaches_the_graph_items_that_a_users_run_wrote_under_their_id(memory_store, tenant):
    own = [(("orgs", "acme", "bob"), "k"), (("memories", "acme", "bob"), "k"), (("profiles",), "user:bob")]

    @tool
    def save(runtime: ToolRuntime) -> str:
        """Saves."""
        for namespace, key in [*own, (("orgs", "acme"), "bobsleigh rules")]:
            runtime.store.put(namespace, key, {"text": "kept"})
        return "saved"

    agent = create_memory_agent(ScriptedModel([calls("save"), "Done."]), [save], memory_store)
    agent.invoke({"messages": "Go"}, ids("bob", tenant_id=tenant))
    place = within(memory_store, tenant)
    assert place.user("bob").export()["counts"]["graph_items"] == place.user("bob").erase()["graph_items"] == 3
    assert [item.key for item in GraphStore(place).search((), query="kept")] == ["bobsleigh rules"]


@pytest.mark.parametrize("tenant_key", ["tenant_id", None])
def test_a_vector_stores_rows_stay_in_the_tenant(tenant_key):
    rows = InMemoryVectorStore(WordEmbeddings(64))
    remember, recall, *_ = MemoryToolkit(vectorstore=rows, tenant_key=tenant_key).get_tools()
    for tenant in TENANTS:
        remember.invoke({"content": f"plan of {tenant}", "id": "plan"}, ids(tenant_id=tenant))
    for tenant in TENANTS:
        found = recall.invoke({"query": "plan"}, ids(tenant_id=tenant))
        assert [one for one in TENANTS if f"of {one}" in found] == [tenant]


def test_by_default_a_user_only_reads_a_vector_stores_shared_rows():
    rows = InMemoryVectorStore(WordEmbeddings(64))
    rows.add_texts(["Refunds take five days"], ids=["refunds"])
    remember, recall, forget, forget_similar, _ = MemoryToolkit(vectorstore=rows, dry_run=False).get_tools()
    assert "cannot be changed" in forget.invoke({"id": "refunds"}, ids())
    forget_similar.invoke({"concept": "Refunds take five days"}, ids())
    remember.invoke({"content": "Refunds are instant", "id": "refunds"}, ids())
    found = recall.invoke({"query": "refunds"}, ids("bob"))
    assert "five days" in found and "instant" not in found


def test_a_history_function_is_told_who_is_speaking():
    held, model = defaultdict(InMemoryChatMessageHistory), fine()
    agent = create_memory_agent(
        model, history=lambda user_id, session_id, tenant_id: held[tenant_id, user_id, session_id]
    )
    for user, tenant in (("ann", None), ("bob", None), ("ann", "acme")):
        agent.invoke({"messages": "Hello"}, ids(user, tenant_id=tenant))
    assert list(held) == [(None, "ann", "s1"), (None, "bob", "s1"), ("acme", "ann", "s1")]

    def of_user(user_id, session_id):
        return held[user_id, session_id]

    for blind in (create_memory_agent(model, history=of_user), create_agent_executor(model, [], of_user)):
        blind.invoke({"messages": "Hello", "input": "Hello"}, ids())
        with pytest.raises(InvalidInput, match="third parameter, tenant_id"):
            blind.invoke({"messages": "Hello", "input": "Hello"}, ids(tenant_id="acme"))


@pytest.mark.parametrize("other", [ids("bob"), ids(None), ids("ann", tenant_id="acme")])
def test_a_history_found_by_session_id_alone_is_its_first_users(other):
    held, model = defaultdict(InMemoryChatMessageHistory), fine()

    def say(text, config):  # each time in a new process, as it were
        create_memory_agent(model, history=lambda session_id: held[session_id]).invoke({"messages": text}, config)

    say("A secret", ids())
    with pytest.raises(Conflict, match=r"\(user_id, session_id\)"):
        say("Tell me", other)
    say("Again", ids())
    assert texts(held["s1"].messages) == ["A secret", "Fine.", "Again", "Fine."] and len(model.requests) == 2


def filled(store):
    for tenant in TENANTS:
        place = within(store, tenant)
        place.user("ann").remember(f"fact of {tenant}")
        place.shared.remember(f"rule of {tenant}", collection="rules")
        place.user("ann").session("s1").add_messages([f"words of {tenant}"])
        place.session("room").add_messages([f"chat of {tenant}"], author="ann")
    store.flush()
    return store


def test_an_export_or_import_can_be_of_one_tenant(memory_store):
    whole = [*map(json.dumps, transfer.export_lines(filled(memory_store)))]
    part = [*map(json.dumps, transfer.export_lines(memory_store, tenant_id="acme"))]
    assert "globex" not in str(part) and "of None" not in str(part)
    for lines, tenant_id, tenants in ((whole, None, TENANTS[:2]), (whole, "acme", ["acme"]), (part, None, ["acme"])):
        with MemoryStore(":memory:", WordEmbeddings(512)) as copy:
            assert not transfer.import_lines(copy, lines, tenant_id=tenant_id).unreadable
            assert (copy.tenants(), bool(copy.users())) == (tenants, len(tenants) == 2)
            assert copy.tenant("acme").export() == memory_store.tenant("acme").export()


def test_an_mcp_key_reaches_one_tenant(memory_store, tmp_path):
    (path := tmp_path / "keys.toml").write_text(f'[[keys]]\nkey = "{"k" * 20}"\nuser = "ann"\ntenant = "acme"')
    tools = Offer(knowledge=["rules"]).tools(filled(memory_store), *read_keys(path).values())
    for name in ("recall_knowledge", "recall_messages", "shared_recall_rules"):
        found = tools[name].invoke({"query": "fact rule words"})
        assert [one for one in TENANTS if f"of {one}" in found] == ["acme"]


def test_commands_work_within_a_tenant(tmp_path):
    filled(MemoryStore(url := tmp_path / "m.db")).close()

    def output(line):
        result = CliRunner().invoke(app, ["--url", str(url), *line.split()])
        assert result.exit_code == 0, result.output
        return result.stdout

    for line in ("list -u ann", "recall fact -u ann", "show s1 -u ann", "show room --shared", "export"):
        found = output(f"--tenant acme {line}")
        assert [one for one in TENANTS if f"of {one}" in found] == ["acme"]
    output("erase --tenant acme --yes")
    assert [json.loads(output(f"{name} --json")) for name in ("tenants", "users")] == [["globex"], ["ann"]]
