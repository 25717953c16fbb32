"""An agent with a collection writes there, and recalls nothing of the user's from elsewhere."""

import json
import time

import pytest

from langchain_memtools import (
    Conflict,
    Fact,
    JobOptions,
    MemoryStore,
    MemoryToolkit,
    NotFound,
    Recall,
    RecallMessagesTool,
    create_memory_agent,
    transfer,
)
from testkit.agents import all_text, ids
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls

QUESTION = "What is my salary?"


def each_statement(conversation, known):
    return [Fact(f"Noted: {one.text}", [one.label]) for one in conversation if one.label and "?" not in one.text]


def opened(**options):
    return MemoryStore(
        ":memory:", WordEmbeddings(512), extract=each_statement, jobs=JobOptions(thread=False), **options
    )


@pytest.fixture
def store():
    with opened() as store:
        yield store


def sent(store, text, session, script=("Fine.",), config=None, **options):
    """All that the agent's model was last sent."""
    model = ScriptedModel(script)
    create_memory_agent(model, store=store, **options).invoke({"messages": text}, config or ids("ann", session))
    store.flush()
    return all_text(model.requests[-1])


@pytest.mark.parametrize(
    "kept_to", [lambda name: {"collection": name}, lambda name: {"recall": Recall(collection=name)}]
)
def test_what_one_agent_is_told_does_not_reach_another(store, kept_to):
    saving = [calls("remember_knowledge", content="My salary is paid monthly"), "Saved."]
    sent(store, "My salary is 91000", "s1", saving, **kept_to("hr"))
    assert [memory.collection for memory in store.user("ann").list()] == ["hr", "hr"]

    searches = [calls("recall_knowledge", query="salary"), calls("recall_messages", query="salary"), "No idea."]
    tools = [RecallMessagesTool(store=store), *MemoryToolkit(store=store).get_tools()]
    support = sent(store, QUESTION, "s2", searches, tools=tools, **kept_to("support"))
    assert "91000" not in support and "monthly" not in support
    hr = sent(store, QUESTION, "s3", **kept_to("hr"))
    assert "user: My salary is 91000" in hr and "Noted: My salary" in hr and "monthly" in hr
    assert store.user("ann").erase()["memories"] == 2


def test_a_conversation_of_one_collection_is_refused_to_an_agent_of_another(store):
    sent(store, "My salary is 91000", "s1", collection="hr")
    with pytest.raises(Conflict, match="belongs to the collection 'hr'"):
        sent(store, QUESTION, "s1", collection="support")


def test_each_message_of_a_conversation_keeps_its_collection_through_an_export(store):
    agent = create_memory_agent(ScriptedModel(["Fine."]), store=store, collection='h"r.')
    store.user("ann").session("s1").add_messages(["My salary was late"])
    agent.invoke({"messages": "My salary is 91000"}, ids())
    store.flush()
    with opened() as copy:
        assert not transfer.import_lines(copy, map(json.dumps, transfer.export_lines(store))).unreadable
        for ann in (store.user("ann"), copy.user("ann")):
            for collection, word in (('h"r.', "91000"), ("knowledge", "late")):
                assert [one.text.split()[-1] for one in ann.list(collection)] == [word]
                found = ann.recall_messages("salary", collection=collection)
                assert [hit.passage.split()[-1] for hit in found if hit.message.type == "human"] == [word]


def test_extracted_facts_have_the_default_lifetime_and_saved_ones_keep_theirs():
    with opened(extraction_ttl=3600) as store:
        ann = store.user("ann")
        ann.remember("Noted: I like tea", id="saved")
        ann.session("s1").add_messages(["I like tea", "I am in Oslo"])
        store.flush()
        lifetimes = {
            one.text: one.expires_at and round(one.expires_at.timestamp() - time.time(), -3) for one in ann.list()
        }
        assert lifetimes == {"Noted: I like tea": None, "Noted: I am in Oslo": 4000}


def test_knowledge_can_be_a_function_of_the_run(store):
    for team in ("red", "blue"):
        store.tenant("acme").shared.remember(f"The {team} salary review is in May", collection=f"team-{team}")
    config = ids(tenant_id="acme", team="blue")
    text = sent(
        store,
        "When is the salary review?",
        None,
        config=config,
        knowledge=lambda run: [f"team-{run.config['configurable']['team']}"] * (run.tenant_id == "acme"),
    )
    assert "blue salary" in text and "red salary" not in text


def test_a_misspelt_knowledge_collection_is_named_but_a_tenant_may_lack_one(store):
    store.tenant("acme").shared.remember("Salaries are paid monthly", collection="policies")
    store.tenant("new").shared.remember("Hello", collection="greetings")
    with pytest.raises(NotFound, match=r"'polices'.*'policies'"):
        sent(store, "hi", None, config=ids(tenant_id="acme"), knowledge="polices")
    assert "monthly" not in sent(store, QUESTION, None, config=ids(tenant_id="new"), knowledge="policies")


def test_messages_added_to_a_collection_are_recalled_only_there(store):
    store.user("ann").session("pay").add_messages(["My salary is 91000"], collection="hr")
    store.flush()
    assert "91000" in sent(store, QUESTION, "s1", collection="hr")
    assert "91000" not in sent(store, QUESTION, "s2", recall=Recall(collection=["support", "knowledge"]))
