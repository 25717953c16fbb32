"""A database that goes back in time, under a process that holds an index of it."""

import pytest

from integration_tests.contract.support import NO_THREAD, redis_at, run_sql, texts
from langchain_memtools import MemoryStore
from langchain_memtools.search.cache import IndexCache
from langchain_memtools.storage.sql.dialect import TABLES
from testkit.embeddings import WordEmbeddings


def back_up(url):
    """Returns a function that puts everything back as it is now."""
    if url.startswith("redis"):
        with redis_at(url) as client:
            dumps = {key: client.dump(key) for key in client.scan_iter()}

        def restore():
            with redis_at(url) as client:
                client.flushdb()
                for key, dump in dumps.items():
                    client.restore(key, 0, dump)

        return restore
    run_sql(url, *(f"CREATE TABLE kept_{table} AS SELECT * FROM memtools_{table}" for table in TABLES))
    steps = ("DELETE FROM memtools_{0}", "INSERT INTO memtools_{0} SELECT * FROM kept_{0}")
    return lambda: run_sql(url, *(step.format(table) for table in TABLES for step in steps))


def apply(user, changes):
    for change in changes.split():
        user.forget(change[1:]) if change[0] == "-" else user.remember(f"note {change}", change[0])


@pytest.mark.parametrize(
    ("lost", "afterwards"),
    [
        ("c d", ""),
        ("c d", "e f"),
        ("c d", "-a e f g"),
        ("c", "c2 -c e"),
        ("-a", "-b"),
        ("c -a", "d -a"),
        ("a2", "e f g h"),
    ],
)
def test_a_search_follows_the_restored_database_though_its_revs_are_used_again(url, lost, afterwards):
    with MemoryStore(url, WordEmbeddings(), jobs=NO_THREAD) as reader, MemoryStore(url, WordEmbeddings()) as writer:
        apply(writer.user("ann"), "a b")
        restore = back_up(url)
        apply(writer.user("ann"), lost)
        for _ in range(3):  # on Postgres, the second search loads the index
            reader.user("ann").recall("note", k=10)
        restore()
        apply(writer.user("ann"), afterwards)
        assert sorted(texts(reader.user("ann").recall("note", k=10))) == sorted(texts(writer.user("ann").list()))


def test_ordinary_changes_do_not_load_the_index_again(sqlite_url, monkeypatch):
    with MemoryStore(sqlite_url, WordEmbeddings(), jobs=NO_THREAD) as store:
        ann = store.user("ann")
        apply(ann, "a b")
        ann.recall("note")
        loaded, load = [], IndexCache._load
        monkeypatch.setattr(IndexCache, "_load", staticmethod(lambda *given: loaded.append(given[2]) or load(*given)))
        for changes in ("c", "-c", "d", "d2", "a2 e", "f -e -f", "-a"):
            apply(ann, changes)
            assert sorted(texts(ann.recall("note", k=10))) == sorted(texts(ann.list()))
        assert "memory" not in loaded
