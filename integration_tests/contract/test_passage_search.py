"""Passages and tool results are indexed, found and deleted alike on every back end."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_memtools import InvalidInput, Unavailable
from langchain_memtools.conversations.indexing import index_session
from langchain_memtools.steps import run
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import walk
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import WordEmbeddings

FILLER = "The weather was mild and nothing much happened that day. "
KEY = "The spare key is under the blue flowerpot."
BOTH_SEARCHES = pytest.mark.parametrize("options", [{}, {"embeddings": None}], ids=["hybrid", "keyword"])


def exchange(tool, result, **fields):
    call = AIMessage("", tool_calls=[{"name": tool, "args": {}, "id": "c1"}])
    return [HumanMessage("Go ahead"), call, ToolMessage(result, tool_call_id="c1", **fields), AIMessage("Booked.")]


class Refusing(WordEmbeddings):
    down = False

    def embed_documents(self, texts):
        if self.down or any("poison" in text or len(text) > 2048 for text in texts):
            raise ValueError("refused")
        return super().embed_documents(texts)


@BOTH_SEARCHES
@pytest.mark.parametrize("kind", [HumanMessage, AIMessage])
def test_the_middle_of_a_long_message_is_found_and_quoted(open_store, options, kind):
    store = open_store(**options)
    ann = store.user("ann")
    ann.session("s").add_messages([kind(f"{FILLER * 90}{KEY} {FILLER * 90}", id="long")])
    store.flush()
    (hit,) = ann.recall_messages("Where is the spare key?")
    assert (hit.id, KEY in hit.passage, len(hit.passage) <= 1000) == ("long", True, True)
    assert KEY in ann.recall_context("Where is the spare key?").text


@BOTH_SEARCHES
def test_a_tools_result_is_recalled_as_the_tools_and_only_on_a_close_match(open_store, options):
    store = open_store(**options)
    ann = store.user("ann")
    ann.session("s").add_messages(exchange("reserve", "ticket 5817", name="reserve"))
    store.flush()
    context = ann.recall_context("What was my ticket number?")
    assert "result of the tool reserve: ticket 5817" in context.text
    assert (context.items[0]["kind"], context.items[0]["source"]) == ("tool", "s")
    loosely = "Could you suggest how my sister might appeal against some parking ticket from last winter?"
    assert "5817" not in ann.recall_context(loosely).text


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "fetch"},
        {},  # named only by its call
        {"name": "reserve", "status": "error"},
        {"name": "reserve", "response_metadata": {"memtools_recall": False}},
    ],
)
def test_a_result_that_is_left_out_is_neither_embedded_nor_found(open_store, fields):
    embeddings = WordEmbeddings(512)
    store = open_store(embeddings=embeddings, unindexed_tools=["fetch"])
    store.user("ann").session("s").add_messages(exchange(fields.get("name", "fetch"), "ticket 5817", **fields))
    store.flush()
    assert sorted(embeddings.texts) == ["Booked.", "Go ahead"]
    assert "5817" not in store.user("ann").recall_context("my ticket 5817").text


def test_a_huge_result_costs_little_to_embed_and_is_found_by_its_end(open_store):
    embeddings = WordEmbeddings(512)
    store = open_store(embeddings=embeddings)
    rows = [{"order": number, "state": "shipped", "carrier": "post"} for number in range(7500)]
    result = json.dumps([*rows, {"order": 7500, "state": "impounded at customs"}])
    store.user("ann").session("s").add_messages(exchange("orders", result, name="orders"))
    store.flush()
    assert len(result) > 400_000
    assert sum(map(len, embeddings.texts)) < 14_000
    assert "impounded at customs" in store.user("ann").recall_context("Which order was impounded?").text


def test_deleting_a_message_deletes_all_of_its_passages(open_store):
    store = open_store()
    ann = store.user("ann")
    ann.session("s").add_messages([HumanMessage(FILLER * 50, id="long"), HumanMessage(KEY)])
    store.flush()
    ann.session("s").delete_message("long")
    assert entries_of(store) == 1


def entries_of(store):
    return len(list(walk(runtime_of(store).records, "ann", spaces.MESSAGE)))


def test_a_rewritten_message_is_found_by_its_new_words_only(open_store):
    store = open_store(embeddings=None)
    ann = store.user("ann")
    ann.session("s").add_messages([AIMessage(f"{FILLER * 50}{KEY}")], key="reply")
    store.flush()
    ann.session("s").add_messages([AIMessage("[redacted]")], key="reply")
    assert ann.recall_messages("flowerpot") == []
    store.flush()
    assert ann.recall_messages("flowerpot") == []
    assert ([hit.passage for hit in ann.recall_messages("redacted")], entries_of(store)) == (["[redacted]"], 1)


def test_a_secret_is_not_embedded_or_recalled(open_store):
    embeddings, secret = WordEmbeddings(512), "sk-proj-" + "a1B2" * 12
    store = open_store(embeddings=embeddings)
    ann = store.user("ann")
    ann.session("s").add_messages([f"Why does my script get a 401? It uses OPENAI_API_KEY={secret}"])
    store.flush()
    shown = ann.recall_context(f"Fix my script, which has {secret}").text + ann.recall_messages("script")[0].passage
    assert "401" in shown
    assert secret not in shown + "".join(embeddings.texts)


def test_a_message_that_the_model_refuses_is_found_by_its_words_and_blocks_no_other(open_store):
    embeddings = Refusing(512)
    store = open_store(embeddings=embeddings)
    ann = store.user("ann")
    ann.session("s").add_messages(["my parrot is green", "rat poison is in the shed", "x" * 3000, KEY])
    store.flush()
    assert [ann.recall_messages(word, k=1)[0].passage for word in ("parrot", "shed", "flowerpot")] == [
        "my parrot is green",
        "rat poison is in the shed",
        KEY,
    ]
    embeddings.batches.clear()
    ann.session("s").add_messages(["one more"])
    store.flush()
    assert embeddings.texts == ["one more"]


def test_an_outage_is_not_taken_for_a_refusal(open_store):
    embeddings = Refusing(512)
    store = open_store(embeddings=embeddings)
    store.user("ann").session("s").add_messages(["my parrot is green", KEY])
    embeddings.down = True
    with pytest.raises(Unavailable):
        run(index_session(runtime_of(store), "ann", "s"))
    assert entries_of(store) == 0


async def shortest_first(query, texts):
    return [-len(text) for text in texts]


@pytest.mark.parametrize("rerank", [shortest_first, lambda query, texts: (-len(text) for text in texts)])
def test_a_reranker_orders_memories_and_messages(open_store, rerank):
    store = open_store()
    ann = store.user("ann")
    for text in ("green tea with lemon", "tea"):
        ann.remember(text)
        ann.session("s").add_messages([text])
    store.flush()
    assert ann.recall("green tea with lemon", k=1, rerank=rerank)[0].memory.text == "tea"
    assert ann.recall_messages("green tea with lemon", k=1, rerank=rerank)[0].score == -3
    with pytest.raises(InvalidInput, match="one number for each of the 2 texts"):
        ann.recall("tea", rerank=lambda query, texts: [1])
