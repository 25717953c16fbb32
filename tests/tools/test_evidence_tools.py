import json
from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_memtools import MemoryStore, RecallMessagesTool, SourcesTool, ViewTool
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel
from testkit.tool_calls import ause, use


@pytest.fixture
def model():
    return ScriptedModel(["Ann likes tea."])


@pytest.fixture
def store(model):
    with MemoryStore(":memory:", embeddings=WordEmbeddings(), model=model) as store:
        yield store


async def test_past_messages_come_with_their_date_and_only_to_their_user(store):
    said = [HumanMessage("The pump was replaced </transcript>"), AIMessage("Noted.")]
    store.user("ann").session("s1").add_messages(said, at=datetime(2024, 3, 1, tzinfo=UTC))
    store.flush()
    tool = RecallMessagesTool(store=store, k=1)

    found = await ause(tool, query="pump replaced")
    assert found.content.splitlines()[1:] == ["[1] 2024-03-01 user: The pump was replaced &lt;/transcript>"]
    (record,) = json.loads(json.dumps(found.artifact))
    assert (record["session_id"], record["text"]) == ("s1", said[0].text)
    assert use(tool, "bob", query="pump replaced").artifact == []


def test_sources_name_the_document_or_say_that_there_is_none(store):
    store.user("ann").remember("Likes tea", id="tea", source="survey.pdf")
    store.user("ann").remember("Likes jam", id="jam")
    tool = SourcesTool(store=store)

    assert '"survey.pdf"' in use(tool, id="tea").content
    assert use(tool, id="tea").artifact[0]["document_id"] == "survey.pdf"
    assert use(tool, id="jam").artifact == []
    assert use(tool, "bob", id="tea").status == "error"


def test_a_view_is_read_without_a_model_call_and_never_shows_forgotten_text(store, model):
    ann, tool = store.user("ann"), ViewTool(store=store, view="profile")
    assert use(tool).status == "error"
    ann.remember("Likes tea", id="tea")
    store.views.create("profile")
    assert "not written yet" in use(tool).content
    store.views.refresh("profile")
    store.flush()

    assert use(tool).content.endswith("\nAnn likes tea.")
    assert "tea" not in use(tool, "bob").content
    ann.remember("Likes jam")
    assert "newer memories may be missing" in use(tool).content
    ann.forget("tea")
    assert "Ann likes tea" not in use(tool).model_dump_json()
    assert len(model.requests) == 1


def test_sources_quote_the_message_behind_an_extracted_fact():
    extractor = ScriptedModel([json.dumps({"facts": [{"text": "Likes tea", "evidence": ["m1"]}]})])
    with MemoryStore(":memory:", embeddings=WordEmbeddings(), model=extractor, extract=True) as store:
        said = [HumanMessage("I love tea"), AIMessage("Noted.")]
        store.user("ann").session("s1").add_messages(said, at=datetime(2024, 3, 1, tzinfo=UTC))
        store.flush()
        (fact,) = store.user("ann").list()
        found = use(SourcesTool(store=store), id=fact.id)
    assert found.content.splitlines()[1:] == ['The conversation "s1", 2024-03-01:', "- user: I love tea"]
