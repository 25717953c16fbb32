"""The tools on vector stores that already hold rows, which their owners go on using."""

import asyncio

import psycopg
import pytest
from langchain_postgres import Column, PGEngine, PGVector, PGVectorStore
from langchain_postgres.v2.hybrid_search_config import HybridSearchConfig
from langchain_postgres.v2.indexes import DistanceStrategy, HNSWIndex
from sqlalchemy import NullPool
from sqlalchemy.ext.asyncio import create_async_engine

from testkit.embeddings import FixedEmbeddings
from testkit.tool_calls import Kit, ause, ids, use

EMBEDDINGS = FixedEmbeddings({"north": [1, 0, 0], "long": [1.5, 0.5, 0], "east": [0, 1, 0]}, default=[0, 0, 1])
SIMILARITY_OF_LONG = {"cosine": 0.94868, "l2": 0.75, "inner": 1.5}


@pytest.fixture
def pgvector(postgres_url):
    def make(collection="docs", **settings):
        url, unpooled = postgres_url.replace("://", "+psycopg://"), {"poolclass": NullPool}
        return PGVector(EMBEDDINGS, connection=url, collection_name=collection, engine_args=unpooled, **settings)

    return make


@pytest.fixture
def engine(postgres_url):
    return PGEngine.from_connection_string(postgres_url.replace("://", "+psycopg://"), poolclass=NullPool)


def test_rows_go_both_ways(pgvector):
    store = pgvector()
    store.add_texts(["north"], [{"topic": "maps"}], ids=["old"])
    tools = Kit(vectorstore=store, user_key=None)
    assert ids(use(tools.recall, query="north", filter={"topic": "maps"})) == ["old"]
    use(tools.remember, content="east", id="new", metadata={"n": 1})
    (found,) = store.similarity_search("east", k=1)
    assert (found.id, found.page_content, found.metadata) == ("new", "east", {"n": 1})
    use(tools.forget, id="old")
    assert store.get_by_ids(["old"]) == []


def test_an_id_never_reaches_another_collections_row(pgvector):
    other, tools = pgvector("other"), Kit(vectorstore=pgvector(), dry_run=False)
    other.add_texts(["north"], [{"n": 1}], ids=["plan"])
    before = other.get_by_ids(["plan"])
    assert use(tools.lookup, id="plan").status == use(tools.forget, id="plan").status == "error"
    assert ids(use(tools.forget_similar, concept="north")) == []
    use(tools.remember, content="east", id="plan")
    assert use(tools.lookup, id="plan").artifact["text"] == "east"
    assert use(tools.forget, id="plan").status == "success"
    assert other.get_by_ids(["plan"]) == before


@pytest.mark.parametrize("strategy", SIMILARITY_OF_LONG)
def test_similarity_follows_the_stores_metric(pgvector, engine, strategy):
    engine_strategy = dict(zip(["l2", "cosine", "inner"], DistanceStrategy, strict=True))[strategy]
    first = pgvector(distance_strategy=strategy)
    engine.init_vectorstore_table("docs", 3)
    for store in (first, PGVectorStore.create_sync(engine, EMBEDDINGS, "docs", distance_strategy=engine_strategy)):
        store.add_texts(["long"])
        (found,) = use(Kit(vectorstore=store).recall, query="north").artifact
        assert found["similarity"] == pytest.approx(SIMILARITY_OF_LONG[strategy], abs=1e-4)


def test_rows_that_already_name_a_user_are_that_users(pgvector):
    store = pgvector()
    store.add_texts(["north", "east"], [{"owner": 42}, {}], ids=["private", "common"])
    tools = Kit(vectorstore=store, user_key="owner")
    assert ids(use(tools.recall, "42", query="north")) == ["private", "common"]
    assert ids(use(tools.recall, "bob", query="north")) == ids(use(tools.recall, None, query="north")) == ["common"]


def test_what_a_user_writes_over_a_common_row_is_not_shown_to_others(pgvector):
    store = pgvector()
    store.add_texts(["north"], ids=["address"])
    tools = Kit(vectorstore=store, unowned_rows="edit")
    use(tools.remember, content="Ann lives at 4 Elm Road", update_similar="north")
    assert "Elm" in use(tools.lookup, id="address").content
    assert ids(use(tools.recall, "bob", query="address")) == []


def test_common_rows_can_be_protected_or_hidden(pgvector):
    store = pgvector()
    store.add_texts(["north"], ids=["faq"])
    tools = Kit(vectorstore=store, unowned_rows="read", dry_run=False)
    assert use(tools.forget, id="faq").status == use(tools.forget, None, id="faq").status == "error"
    assert ids(use(tools.forget_similar, concept="north")) == []
    use(tools.remember, content="east", id="faq")
    assert [use(tools.lookup, user, id="faq").artifact["text"] for user in ("ann", "bob")] == ["east", "north"]
    assert ids(use(Kit(vectorstore=store, unowned_rows="hide").recall, "bob", query="north")) == []


def test_a_run_without_a_user_writes_only_while_the_store_has_no_users(pgvector, caplog):
    tools = Kit(vectorstore=pgvector())
    assert use(tools.remember, None, content="north", id="a", metadata={"user_id": "bob"}).status == "success"
    assert "every user can read" in caplog.text
    use(tools.remember, content="east", id="b")
    assert use(tools.remember, None, content="north", id="c").status == "error"
    shared = Kit(vectorstore=pgvector(), shared=True, writable=True)
    use(shared.remember, content="long", id="d")
    assert ids(use(shared.recall, query="north")) == ["a", "d"]


def test_typed_metadata_and_the_text_search_column_are_kept_up(engine, postgres_url):
    hybrid = HybridSearchConfig(tsv_column="words")
    columns = [Column("year", "INTEGER"), Column("user_id", "TEXT")]
    engine.init_vectorstore_table("My Docs", 3, metadata_columns=columns, hybrid_search_config=hybrid)
    store = PGVectorStore.create_sync(
        engine, EMBEDDINGS, "My Docs", metadata_columns=["year", "user_id"], hybrid_search_config=hybrid
    )
    tools = Kit(vectorstore=store)
    key = use(tools.remember, content="north", id="plan", metadata={"year": 2024, "n": 1}).artifact["key"]
    use(tools.remember, content="east", id="plan")

    assert ids(use(tools.recall, query="east", filter={"year": 2024, "n": 1})) == ["plan"]
    assert ids(use(tools.recall, "bob", query="east")) == []
    assert store.get_by_ids([key])[0].page_content == "east"
    with psycopg.connect(postgres_url) as db:
        assert db.execute('SELECT year, user_id, words::text FROM "My Docs"').fetchall() == [(2024, "ann", "'east':1")]
    assert use(tools.remember, content="north", metadata={"year": "soon"}).status == "error"


def test_a_table_with_nowhere_to_name_the_user_refuses_a_users_write(engine):
    engine.init_vectorstore_table("docs", 3, store_metadata=False)
    store = PGVectorStore.create_sync(engine, EMBEDDINGS, "docs")
    assert "no column for the metadata user_id" in use(Kit(vectorstore=store).remember, content="north").content
    tools = Kit(vectorstore=store, user_key=None)
    id = use(tools.remember, content="north").artifact["id"]
    assert use(tools.lookup, id=id).artifact["text"] == "north"


def test_recall_fills_k_behind_an_approximate_index(engine, postgres_url):
    engine.init_vectorstore_table("docs", 3)
    store = PGVectorStore.create_sync(engine, EMBEDDINGS, "docs")
    with psycopg.connect(postgres_url) as db:
        db.execute(
            "INSERT INTO docs SELECT gen_random_uuid(), 'near', ARRAY[1, random() / 9, random() / 9]::vector, "
            "json_build_object('user_id', 'bob', 'n', n) FROM generate_series(1, 3000) AS n"
        )
        db.execute(f'ALTER DATABASE "{db.info.dbname}" SET enable_seqscan = off')
    store.apply_vector_index(HNSWIndex())
    tools = Kit(vectorstore=store)
    for number in range(6):
        use(tools.remember, content="east", id=f"e{number}")
    assert len(ids(use(tools.recall, query="north"))) == 5
    assert len(ids(use(tools.recall, "bob", query="north", filter={"n": {"$lte": 4}}))) == 4


def test_an_asyncpg_engine_without_a_loop_of_its_own_works_from_async_code(postgres_url):
    async def main():
        pool = create_async_engine(postgres_url.replace("://", "+asyncpg://"))
        engine = PGEngine.from_engine(pool)
        await engine.ainit_vectorstore_table("docs", 3)
        tools = Kit(vectorstore=await PGVectorStore.create(engine, EMBEDDINGS, "docs"))
        await ause(tools.remember, content="north", id="plan")
        assert ids(await ause(tools.recall, query="north")) == ["plan"]
        assert "ainvoke" in use(tools.recall, query="north").content
        await pool.dispose()

    asyncio.run(main())


def test_database_failures_are_tool_errors(own_postgres):
    store = PGVector(EMBEDDINGS, connection=own_postgres.url.replace("://", "+psycopg://"))
    tools = Kit(vectorstore=store)
    assert "NUL" in use(tools.remember, content="a\x00b").content
    assert use(tools.remember, content=r"a\u0000b").status == "success"
    own_postgres.stop()
    assert use(tools.recall, query="north").content.startswith("Unavailable")
