"""Each private part of langchain-postgres that upstream.py uses. A failure names the one that a release has changed."""

import pytest
import sqlalchemy
from langchain_postgres import PGEngine, PGVector, PGVectorStore
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from langchain_memtools import upstream
from testkit.embeddings import WordEmbeddings


@pytest.fixture
def dsn(postgres_url):
    return postgres_url.replace("postgresql://", "postgresql+psycopg://")


@pytest.fixture
async def engine(dsn):
    engine = PGEngine.from_connection_string(dsn)
    await engine.ainit_vectorstore_table("notes", 8)
    yield engine
    await engine.close()


def test_pgvector_distance(dsn):
    store = PGVector(WordEmbeddings(8), connection=dsn, distance_strategy="l2", async_mode=True)
    assert upstream.pgvector_distance(store) == "l2"


def test_pgvector_engine(dsn):
    engine = sqlalchemy.create_engine(dsn, poolclass=sqlalchemy.NullPool)
    assert upstream.pgvector_engine(PGVector(WordEmbeddings(8), connection=engine)) is engine
    assert isinstance(
        upstream.pgvector_engine(PGVector(WordEmbeddings(8), connection=dsn, async_mode=True)), AsyncEngine
    )


async def test_pgvector_set_up(dsn):
    engine = create_async_engine(dsn, poolclass=sqlalchemy.NullPool)
    await upstream.pgvector_set_up(PGVector(WordEmbeddings(8), connection=engine, collection_name="notes"))
    async with engine.connect() as connection:
        assert await connection.scalar(sqlalchemy.text("SELECT name FROM langchain_pg_collection")) == "notes"


async def test_pgvectorstore_inner(engine):
    inner = upstream.pgvectorstore_inner(await PGVectorStore.create(engine, WordEmbeddings(8), "notes"))
    assert (inner.table_name, inner.content_column, inner.distance_strategy.operator) == ("notes", "content", "<=>")


async def test_pgvectorstore_runner(engine, dsn):
    async def answer():
        return 42

    assert upstream.pgvectorstore_runner(await PGVectorStore.create(engine, WordEmbeddings(8), "notes"))(answer()) == 42
    loopless = PGEngine.from_engine(create_async_engine(dsn, poolclass=sqlalchemy.NullPool))
    assert upstream.pgvectorstore_runner(await PGVectorStore.create(loopless, WordEmbeddings(8), "notes")) is None
