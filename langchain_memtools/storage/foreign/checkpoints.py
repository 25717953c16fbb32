"""LangGraph's `PostgresSaver`, opened to be read."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langchain_memtools.storage.sql.postgres_database import shared_postgres

T = TypeVar("T")
_READING = "SELECT set_config('search_path', %s, true), set_config('transaction_read_only', 'on', true)"


def each_thread(
    url: str, schema: str, thread_ids: Sequence[str], read: Callable[[BaseCheckpointSaver[Any], str], T]
) -> Iterator[T]:
    # By default the serializer imports and calls whatever class a row names.
    serializer = JsonPlusSerializer(allowed_msgpack_modules=None)
    with shared_postgres(url).own_connection() as connection:
        saver = PostgresSaver(connection, serde=serializer)
        for thread_id in thread_ids:
            with connection.transaction():
                connection.execute(_READING, [schema])
                result = read(saver, thread_id)
            yield result
