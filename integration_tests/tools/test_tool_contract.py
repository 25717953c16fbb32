"""What the five tools do, which is the same on every store that they take."""

import asyncio
import json
import re
from contextlib import ExitStack

import pytest
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_postgres import PGEngine, PGVector, PGVectorStore
from sqlalchemy import NullPool

from langchain_memtools import MemoryStore
from langchain_memtools.n8n import N8nVectorStore
from testkit.embeddings import CrowdedEmbeddings, FixedEmbeddings
from testkit.tool_calls import Kit, ause, ids, use

VECTORS = {"north": [1, 0, 0], "near": [0.8, 0.6, 0], "east": [0, 1, 0], "south": [-1, 0, 0]}
PLACES = [
    "sqlite",
    "postgres",
    "redis",
    "pgvector",
    "pgvector_async",
    "pgvectorstore",
    "n8n",
    "n8n_collections",
    "n8n_tool",
]


@pytest.fixture
def embeddings():
    return FixedEmbeddings(VECTORS, default=[0, 0, 1])


@pytest.fixture(params=[*PLACES, "in_memory"])
def kit(request, embeddings):
    """Makes toolkits whose collections all share one database."""
    place = request.param
    with ExitStack() as stack:
        if place in ("sqlite", "postgres", "redis"):
            store = stack.enter_context(MemoryStore(request.getfixturevalue(f"{place}_url"), embeddings=embeddings))
            yield lambda **settings: Kit(store=store, **settings)
            return
        vectorstore_for = vectorstores(place, request, embeddings)
        yield lambda collection="knowledge", **settings: Kit(
            vectorstore=vectorstore_for(collection), collection=collection, **settings
        )


def vectorstores(place, request, embeddings):
    if place == "in_memory":
        in_memory = InMemoryVectorStore(embeddings)
        return lambda name: in_memory
    url = request.getfixturevalue("postgres_url")
    if place == "pgvectorstore":
        engine = PGEngine.from_connection_string(url.replace("://", "+asyncpg://"), poolclass=NullPool)
        engine.init_vectorstore_table("docs", len(embeddings.vector("north")))
        return lambda name: PGVectorStore.create_sync(engine, embeddings, "docs")
    if place.startswith("pgvector"):
        settings = {"async_mode": place.endswith("async"), "engine_args": {"poolclass": NullPool}}
        return lambda name: PGVector(
            embeddings, connection=url.replace("://", "+psycopg://"), collection_name=name, **settings
        )
    if place == "n8n_collections":
        return lambda name: N8nVectorStore(url, embeddings, collection=name)
    return lambda name: N8nVectorStore(url, embeddings, layout="tool" if place == "n8n_tool" else "n8n")


def fill(tools, *texts, user="ann"):
    for text in texts:
        assert use(tools.remember, user, content=text, id=text).status == "success"


def test_a_generated_id_works_in_every_tool(kit):
    tools = kit()
    assert ids(use(tools.recall, query="north")) == []
    stored = use(tools.remember, content="north")
    id = stored.artifact["id"]
    assert re.fullmatch(r"knowledge-\d{13}-[0-9a-z]{6}", id)
    assert stored.content == f'Stored successfully. ID: "{id}"'
    assert id in use(tools.recall, query="north").content
    assert use(tools.remember, content="near", id=id).content.startswith("Updated")
    recalled = use(tools.recall, query="north")
    assert ids(recalled) == [id]
    assert json.loads(json.dumps(recalled.artifact)) == recalled.artifact
    assert use(tools.lookup, id=id).artifact["text"] == "near"
    assert use(tools.forget, id=id).status == "success"
    assert use(tools.lookup, id=id).status == use(tools.forget, id=id).status == "error"


async def test_every_tool_works_from_async_code(kit):
    tools = kit(dry_run=False)
    stored = await asyncio.gather(*(ause(tools.remember, content=text, id=text) for text in VECTORS))
    assert [message.status for message in stored] == ["success"] * 4
    assert ids(await ause(tools.recall, query="north")) == list(VECTORS)
    assert (await ause(tools.lookup, id="east")).artifact["text"] == "east"
    assert (await ause(tools.remember, content="up", update_similar="south")).artifact["id"] == "south"
    assert (await ause(tools.forget, id="east")).status == "success"
    assert ids(await ause(tools.forget_similar, concept="north")) == ["north", "near"]
    assert ids(use(tools.recall, query="north")) == ["south"]


async def test_one_id_stored_many_times_at_once_is_one_entry(kit):
    tools = kit()
    fill(tools, "east")
    stored = await asyncio.gather(*(ause(tools.remember, content="north", id="plan") for _ in range(6)))
    assert [message.status for message in stored] == ["success"] * 6
    assert ids(await ause(tools.recall, query="north")) == ["plan", "east"]


def test_users_with_similar_ids_reach_only_their_own(kit):
    tools, users = kit(dry_run=False), ["t_1", "t-1", "t_10", "t%"]
    for user in users:
        use(tools.remember, user, content="north", id=f"of {user}")
    for user in users:
        assert ids(use(tools.recall, user, query="north")) == [f"of {user}"]
    assert use(tools.lookup, "t%", id="of t_1").status == use(tools.forget, "t%", id="of t_1").status == "error"
    for user in users:
        assert ids(use(tools.forget_similar, user, concept="north")) == [f"of {user}"]


@pytest.mark.parametrize("nobody", [None, ""])
def test_no_user_is_not_everyone(kit, nobody):
    tools = kit(dry_run=False)
    fill(tools, "north")
    assert not use(tools.recall, nobody, query="north").artifact
    assert use(tools.lookup, nobody, id="north").status == "error"
    assert use(tools.forget, nobody, id="north").status == "error"
    assert use(tools.forget_similar, nobody, concept="north").status == "error"
    assert use(tools.remember, nobody, content="near").status == "error"
    assert ids(use(tools.recall, query="north")) == ["north"]


def test_the_model_cannot_name_a_user(kit):
    tools = kit()
    fill(tools, "north", user="bob")
    use(tools.remember, content="near", id="mine", user_id="bob", metadata={"user_id": "bob"})
    assert ids(use(tools.recall, query="north", user_id="bob")) == ["mine"]
    assert ids(use(tools.recall, "bob", query="north")) == ["north"]


def test_one_id_is_separate_for_each_user_and_collection(kit):
    notes, tasks = kit(collection="notes"), kit(collection="tasks")
    use(notes.remember, "u1", content="north", id="plan")
    assert use(tasks.lookup, "u1", id="plan").status == use(tasks.forget, "u1", id="plan").status == "error"
    assert use(tasks.remember, "u1", content="east", id="plan").content.startswith("Stored")
    use(notes.remember, "u2", content="south", id="plan")
    use(notes.remember, "u1", content="near", id="plan")
    assert use(tasks.forget, "u1", id="plan").status == "success"

    assert use(notes.lookup, "u1", id="plan").artifact["text"] == "near"
    assert ids(use(tasks.recall, "u1", query="east")) == []
    assert use(notes.lookup, "u2", id="plan").artifact["text"] == "south"


@pytest.mark.parametrize("metric", ["cosine", "l2", "inner_product"])
def test_higher_is_closer_under_every_metric(kit, metric):
    tools = kit(metric=metric)
    fill(tools, "south", "east", "near")
    refused = use(kit(metric=metric, update_threshold=0.95).remember, content="up", update_similar="north")
    assert refused.status == "error"
    assert '"near" (similarity: 0.80)' in refused.content
    fill(tools, "north")

    found = use(tools.recall, query="north").artifact
    assert [entry["similarity"] for entry in found] == pytest.approx([1, 0.8, 0, -1], abs=1e-5)
    assert ids(use(kit(metric=metric, min_similarity=0.95).recall, query="north")) == ["north"]
    assert ids(use(tools.forget_similar, concept="north")) == ["north", "near"]


def test_tags_and_filters_may_be_json_strings(kit):
    tools = kit()
    use(tools.remember, content="east", id="bill", metadata='{"topic": "billing", "year": 2024}')
    use(tools.remember, content="north", id="trip", metadata={"topic": "travel"})
    for filter in ('{"topic": "billing"}', {"topic": "billing"}, {"year": {"$gte": 2024}}, {"year": 2024.0}):
        assert ids(use(tools.recall, query="north", filter=filter)) == ["bill"]
    for filter in ("{topic", "[1]", {"topic": {"$near": 1}}):
        assert use(tools.recall, query="north", filter=filter).status == "error"


def test_the_model_can_only_narrow_the_developers_filter(kit):
    tools = kit(filter={"level": "public"}, k=1)
    for n in range(3):
        use(tools.remember, content="north", id=f"secret{n}", metadata={"level": "secret"})
    use(tools.remember, content="east", id="open", metadata={"level": "public"})
    assert ids(use(tools.recall, query="north")) == ["open"]
    assert ids(use(tools.recall, query="north", filter={"level": "secret"})) == []
    assert ids(use(tools.recall, query="north", filter={"$or": [{"level": "secret"}, {"level": "public"}]})) == ["open"]


def test_an_update_keeps_the_tags_unless_it_gives_some(kit):
    tools = kit()
    use(tools.remember, content="north", id="plan", metadata={"topic": "travel"})
    assert use(tools.remember, content="near", id="plan").artifact["metadata"] == {"topic": "travel"}
    by_meaning = use(tools.remember, content="east", update_similar="north").artifact
    assert (by_meaning["id"], by_meaning["text"], by_meaning["metadata"]) == ("plan", "east", {"topic": "travel"})
    assert use(tools.remember, content="east", id="plan", metadata={"n": 1}).artifact["metadata"] == {"n": 1}


def test_an_empty_id_deletes_nothing(kit):
    tools = kit()
    fill(tools, "north", "east")
    for id in ("", " ", None, "%"):
        assert use(tools.forget, id=id).status == "error"
    assert len(ids(use(tools.recall, query="north"))) == 2


def test_forgetting_by_meaning_is_all_or_nothing(kit):
    tools = kit()
    fill(tools, "north")
    for n in range(104):
        use(tools.remember, content=f"note {n}", id=f"n{n}")
    preview = use(tools.forget_similar, concept="notes", dry_run=False, threshold=-1)
    assert len(ids(preview)) == 104
    assert f'"{ids(preview)[0]}"' in preview.content
    assert "94 more" in preview.content

    refused = use(kit(dry_run=False).forget_similar, concept="notes")
    assert refused.status == "error"
    assert "100" in refused.content
    assert len(ids(use(kit(dry_run=False, max_deletions=104).forget_similar, concept="notes"))) == 104
    assert ids(use(tools.recall, query="notes")) == ["north"]


def test_a_collection_name_stays_text(kit):
    odd = kit(collection="x'; DROP TABLE embeddings; -- :a $1 %s")
    fill(odd, "north")
    assert ids(use(odd.recall, query="north")) == ["north"]
    assert ids(use(kit().recall, query="north")) == []


def test_half_an_emoji_is_stored_and_found(kit):
    tools = kit()
    use(tools.remember, content="launch went well \ud83d", id="launch")
    found = use(tools.recall, query="launch went well \ud83d")
    assert ids(found) == ["launch"]
    assert "launch went well \ufffd".encode() in found.content.encode()


def test_a_failing_embedding_model_is_a_tool_error(kit, embeddings):
    tools = kit()
    fill(tools, "north")
    embeddings.default = None
    assert use(tools.remember, content="unknown").status == use(tools.recall, query="unknown").status == "error"


def test_a_repeat_is_not_stored_unless_its_tags_differ(kit):
    tools = kit()
    first = use(tools.remember, content="Likes tea").artifact["id"]
    again = [use(tools.remember, content=text) for text in ("Likes tea", "likes  TEA.")]
    assert [message.content for message in again] == [f'Already stored. ID: "{first}"'] * 2
    use(tools.remember, content="Likes tea", metadata={"year": 2020})
    use(tools.remember, content="Liked tea")
    assert len(ids(use(tools.recall, query="tea"))) == 3
    assert use(tools.remember, "bob", content="Likes tea").content.startswith("Stored")


@pytest.mark.parametrize(("id", "update_similar"), [("null", "null"), ("None", "false")])
def test_a_missing_argument_that_is_written_as_a_word_overwrites_nothing(kit, id, update_similar):
    tools = kit()
    for text in ("up", "down"):
        assert use(tools.remember, content=text, id=id, update_similar=update_similar).content.startswith("Stored")
    assert len(ids(use(tools.recall, query="up", filter="null"))) == 2


@pytest.mark.parametrize("embeddings", [CrowdedEmbeddings(256)])
def test_default_thresholds_spare_unrelated_entries_under_any_model(kit, embeddings):
    tools = kit(dry_run=False, metric="inner_product")
    fill(tools, "Prefers green tea")
    assert use(tools.remember, content="Is vegan", update_similar="Is vegetarian").status == "error"
    assert ids(use(tools.forget_similar, concept="Is vegetarian")) == []
    updated = use(tools.remember, content="Prefers coffee", update_similar="Prefers tea")
    assert updated.content.endswith("It replaced: Prefers green tea")
    assert len(ids(use(kit(threshold=0.8).forget_similar, concept="Is vegetarian"))) == 1


async def test_no_result_is_left_open_to_recall(kit):
    tools = kit()
    results = [use(tools.remember, content="north"), await ause(tools.recall, query="north"), use(tools.lookup, id="x")]
    assert [result.response_metadata for result in results] == [{"memtools_recall": False}] * 3


@pytest.mark.parametrize("kit", ["sqlite", "postgres", "redis"], indirect=True)
async def test_one_sentence_sent_in_parallel_calls_is_stored_once(kit):
    tools = kit()
    stored = await asyncio.gather(*(ause(tools.remember, content="north") for _ in range(5)))
    assert {message.artifact["id"] for message in stored} == {*ids(use(tools.recall, query="north"))}
    assert sum(message.content.startswith("Stored") for message in stored) == 1
