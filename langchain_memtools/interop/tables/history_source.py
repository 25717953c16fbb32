"""Every conversation in another program's chat table or Redis lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from langchain_memtools.errors import InvalidInput, needs_extra
from langchain_memtools.interop.tables.source_table import PAGE, SourceTable
from langchain_memtools.storage.foreign.names import identifier
from langchain_memtools.storage.urls import kind_of

TABLES = ("n8n_chat_histories", "message_store")
_COLUMNS = {"id": ["id"], "session": ["session_id"], "message": ["message"], "created_at": ["created_at"]}
_LANGCHAIN_PREFIX = "message_store:"


class HistoryRow(NamedTuple):
    json: str | bytes
    id: int | None = None
    at: float | None = None


class History(NamedTuple):
    session_id: str
    rows: list[HistoryRow]
    """Oldest first."""
    ttl: float | None = None


def read_histories(
    url: str, table: str | None, key_prefix: str | None, columns: Mapping[str, str]
) -> tuple[int, Iterator[History]]:
    """How many conversations there are, and each in turn."""
    if kind_of(url) == "redis" and table is None:
        return _lists(url, key_prefix)
    if key_prefix is not None:
        raise InvalidInput("A key prefix is for Redis, and a table for Postgres or SQLite.")
    return _table(SourceTable(url, table, TABLES), columns)


def _table(table: SourceTable, given: Mapping[str, str]) -> tuple[int, Iterator[History]]:
    columns = table.columns(_COLUMNS, given, required=("id", "session", "message"))
    if "int" not in table.types[columns["id"]]:
        raise InvalidInput(f"The column {columns['id']} is not a whole number, so it does not give the rows' order.")
    # n8n has no index on the session, so one pass by id finds each conversation's rows.
    ids = defaultdict(list)
    for id, session in table.pages(columns["id"], [table.text(columns["session"])]):
        ids[session or ""].append(id)
    key = f"t.{identifier(columns['id'])}"
    selected = f"{table.text(columns['message'])}, {key}, {table.epoch_seconds(columns.get('created_at'))}"

    def rows(wanted: list[int]) -> Iterator[HistoryRow]:
        for start in range(0, len(wanted), PAGE):
            some = wanted[start : start + PAGE]
            places = ", ".join(f"${number}" for number in range(1, len(some) + 1))
            sql = f"SELECT {selected} FROM {table.quoted} t WHERE {key} IN ({places}) ORDER BY {key}"
            yield from (HistoryRow(message or "null", id, at) for message, id, at in table.db.rows(sql, some))

    return len(ids), (History(session, list(rows(wanted))) for session, wanted in ids.items())


def _lists(url: str, prefix: str | None) -> tuple[int, Iterator[History]]:
    with needs_extra("redis"):
        from langchain_memtools.storage.redis.client import shared_redis

    redis = shared_redis(url)
    pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", prefix or "") + "*"
    keys: list[bytes] = redis.run(lambda client: sorted(set(client.scan_iter(pattern, 1000, _type="list"))))

    def history(key: bytes) -> History:
        rows, milliseconds = redis.run(lambda client: (client.lrange(key, 0, -1), client.pttl(key)))
        session = key.decode(errors="surrogateescape").removeprefix(_LANGCHAIN_PREFIX if prefix is None else prefix)
        ttl = milliseconds / 1000 if milliseconds > 0 else None
        return History(session, [HistoryRow(row) for row in reversed(rows)], ttl)

    return len(keys), map(history, keys)
