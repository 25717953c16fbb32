"""The tables behind langchain-postgres's vector stores, reached through each store's own engine.

Their methods will not do for a model's requests: `PGVector` overwrites and deletes by id across collections,
and neither store can insert without overwriting.
"""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from langchain_memtools import upstream
from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.steps import Steps, call, done
from langchain_memtools.storage.contract import Metric
from langchain_memtools.storage.foreign.names import identifier
from langchain_memtools.storage.foreign.vector_layout import Layout
from langchain_memtools.storage.foreign.vector_table import Execute, VectorTable
from langchain_memtools.storage.urls import without_password

Rows = Sequence[Sequence[Any]]

_BY_STRATEGY: dict[str, Metric] = {"cosine": "cosine", "l2": "l2", "inner": "inner_product"}
_BY_OPERATOR: dict[str, Metric] = {"<=>": "cosine", "<->": "l2", "<#>": "inner_product"}
_SETUPS: WeakKeyDictionary[Any, Future[None]] = WeakKeyDictionary()


def table_behind(store: Any) -> tuple[VectorTable, Metric] | None:
    """The table and metric of a `PGVector` or `PGVectorStore`, and None for any other store."""
    package = sys.modules.get("langchain_postgres")
    if package and isinstance(store, package.PGVector):
        return _behind_pgvector(store), _BY_STRATEGY[upstream.pgvector_distance(store)]
    if package and isinstance(store, package.PGVectorStore):
        inner = upstream.pgvectorstore_inner(store)
        return _behind_pgvectorstore(inner, upstream.pgvectorstore_runner(store)), _BY_OPERATOR[
            inner.distance_strategy.operator
        ]
    return None


def _behind_pgvector(store: Any) -> VectorTable:
    own_engine = upstream.pgvector_engine(store)
    engine = own_engine.sync_engine if store.async_mode else own_engine
    schema = (engine.get_execution_options().get("schema_translate_map") or {}).get(None)
    prefix = f"{identifier(schema)}." if schema else ""
    layout = Layout(
        f"{prefix}langchain_pg_embedding",
        id="id",
        content="document",
        embedding="embedding",
        metadata="cmetadata",
        collection="collection_id",
        collection_table=f"{prefix}langchain_pg_collection",
        collection_name=store.collection_name,
    )

    def blocking(sql: str, given: str) -> Steps[Rows]:
        with engine.connect() as connection:
            return done(_rows(connection, sql, given))

    async def awaited(sql: str, given: str) -> Rows:
        await _set_up(store)
        return await _async_rows(own_engine, sql, given)

    return VectorTable(layout, _translated(engine, _from_coroutine(engine, awaited) if store.async_mode else blocking))


async def _set_up(store: Any) -> None:
    """In async mode a store makes its tables on first use, and does not hold back the calls made meanwhile."""
    mine: Future[None] = Future()
    setup = _SETUPS.setdefault(store, mine)
    if setup is mine:
        try:
            await upstream.pgvector_set_up(store)
        finally:
            mine.set_result(None)
    elif not setup.done():
        await asyncio.shield(asyncio.wrap_future(setup))


def _behind_pgvectorstore(store: Any, run_on_its_loop: Any) -> VectorTable:
    hybrid = store.hybrid_search_config
    layout = Layout(
        f"{identifier(store.schema_name)}.{identifier(store.table_name)}",
        id=store.id_column,
        content=store.content_column,
        embedding=store.embedding_column,
        metadata=store.metadata_json_column,
        metadata_columns=tuple(store.metadata_columns),
        text_search=(hybrid.tsv_column, hybrid.tsv_lang or "english") if hybrid and hybrid.tsv_column else None,
    )

    def rows(sql: str, given: str) -> Coroutine[Any, Any, Rows]:
        return _async_rows(store.engine, sql, given)

    def on_its_loop(sql: str, given: str) -> Steps[Rows]:
        return done(run_on_its_loop(rows(sql, given)))

    engine = store.engine.sync_engine
    return VectorTable(layout, _translated(engine, on_its_loop if run_on_its_loop else _from_coroutine(engine, rows)))


def _rows(connection: Connection, sql: str, given: str) -> Rows:
    statement = text(sql.replace(":", r"\:").replace("$1", "(:given)"))
    rows = connection.execute(statement, {"given": given}).all()
    connection.commit()
    return rows


async def _async_rows(engine: Any, sql: str, given: str) -> Rows:
    async with engine.connect() as connection:
        rows: Rows = await connection.run_sync(_rows, sql, given)
        return rows


def _from_coroutine(engine: Engine, rows: Callable[[str, str], Coroutine[Any, Any, Rows]]) -> Execute:
    """For an engine that has only async methods."""

    def blocking(sql: str, given: str) -> Rows:
        if engine.driver == "asyncpg":  # its connections stay tied to the loop that opened them
            raise InvalidInput("This vector store's engine works only from async code: use ainvoke.")
        with ThreadPoolExecutor(1) as thread:  # this thread may have a loop running
            return thread.submit(asyncio.run, rows(sql, given)).result()

    return lambda sql, given: call(blocking, rows, sql, given)


def _translated(engine: Engine, execute: Execute) -> Execute:
    def translating(sql: str, given: str) -> Steps[Rows]:
        try:
            return (yield from execute(sql, given))
        except (SQLAlchemyError, OSError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            # The first line only: the others quote rows.
            said = without_password(str(cause).partition("\n")[0], engine.url.render_as_string(hide_password=False))
            is_bad_data = str(getattr(cause, "sqlstate", "")).startswith(("22", "23"))
            raise (InvalidInput if is_bad_data else Unavailable)(f"The vector store's database said: {said}") from None

    return translating
