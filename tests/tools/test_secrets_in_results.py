"""A secret that was saved reaches no model, by any tool or by automatic recall. The program can still read it."""

import pytest
from langchain_core.vectorstores import InMemoryVectorStore
from mcp import Client

from langchain_memtools import MemoryStore, RecallMessagesTool, SourcesTool, ViewTool
from langchain_memtools.mcp import Access, user_server
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel
from testkit.tool_calls import Kit, use

KEY = f"sk-proj-{'a1B2' * 10}"
TEXT = f"The billing app uses {KEY}"


@pytest.fixture
def model():
    return ScriptedModel([f"Has the key {KEY}"])


@pytest.fixture
def store(model):
    with MemoryStore(":memory:", WordEmbeddings(), model) as store:
        yield store


@pytest.mark.parametrize("place", ["store", "vectorstore"])
def test_the_five_tools_mask_text_and_tags(store, place):
    where = {"store": store} if place == "store" else {"vectorstore": InMemoryVectorStore(WordEmbeddings())}
    kit = Kit(**where, return_deleted=True, threshold=0.5)
    use(kit.remember, content=TEXT, id="token:billing-2024", metadata={"password": "xa1B2yz99"})
    found = use(kit.recall, query="billing app")
    assert ('ID: "token:billing-2024"' in found.content, found.artifact[0]["text"]) == (True, TEXT)
    results = [
        found,
        use(Kit(**where, max_chars=35).recall, query="billing app"),
        use(kit.lookup, id="token:billing-2024"),
        use(kit.forget_similar, concept="The billing app uses"),
        use(kit.remember, content="Other", update_similar="nothing like it"),
        use(kit.remember, content=TEXT, update_similar=TEXT),
        use(kit.forget, id="token:billing-2024"),
    ]
    assert [one.content for one in results if "a1B2" in one.content or "uses [secret]" not in one.content] == []


def test_sources_messages_views_and_automatic_recall_mask_it(store, model):
    ann = store.user("ann")
    ann.remember(TEXT, "key", source="https://ann:xa1B2yz@wiki.example/billing")
    ann.session("s").add_messages([f"Why does my billing app refuse {KEY}"])
    store.views.create("profile")
    store.views.refresh("profile")
    store.flush()
    sent = [
        use(SourcesTool(store=store), id="key").content,
        use(RecallMessagesTool(store=store), query="billing app").content,
        use(ViewTool(store=store, view="profile")).content,
        ann.recall_context("What does my billing app use?").text,
        model.requests[0][-1].text,
    ]
    assert [text for text in sent if "a1B2" in text or "[secret]" not in text] == []
    assert ann.get("key").text == TEXT


async def test_an_mcp_client_gets_it_masked(store):
    store.user("ann").remember(TEXT)
    async with Client(user_server(store, Access("ann"))) as client:
        result = (await client.call_tool("recall_knowledge", {"query": "billing"})).model_dump_json()
    assert ("a1B2" in result, "uses [secret]" in result) == (False, True)
