"""Every conversation in another program's chat table, checkpoints or Redis lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from langchain_memtools.errors import InvalidInput, needs_extra
from langchain_memtools.interop.tables.history_rows import Histories, History, HistoryRow
from langchain_memtools.interop.tables.source_table import PAGE, SourceTable
from langchain_memtools.storage.foreign.names import identifier
from langchain_memtools.storage.urls import kind_of

TABLES = ("n8n_chat_histories", "message_store")
CHECKPOINTS = "checkpoints"
_COLUMNS = {"id": ["id"], "session": ["session_id"], "message": ["message"], "created_at": ["created_at"]}
_LANGCHAIN_PREFIX = "message_store:"


def read_histories(url: str, table: str | None, key_prefix: str | None, columns: Mapping[str, str]) -> Histories:
    if kind_of(url) == "redis" and table is None:
        return _lists(url, key_prefix)
    if key_prefix is not None:
        raise InvalidInput("A key prefix is for Redis, and a table for Postgres or SQLite.")
    found = SourceTable(url, table, TABLES, [CHECKPOINTS] if kind_of(url) == "postgres" else [])
    if found.is_postgres and found.has("thread_id", "checkpoint_ns", "checkpoint"):
        from langchain_memtools.interop.tables.checkpoint_source import read_threads

        return read_threads(url, found, columns.get("message", "messages"))
    return _table(found, columns)


def _table(table: SourceTable, given: Mapping[str, str]) -> Histories:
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

    return Histories(len(ids), (History(session, list(rows(wanted))) for session, wanted in ids.items()))


def _lists(url: str, prefix: str | None) -> Histories:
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

    return Histories(len(keys), map(history, keys))
