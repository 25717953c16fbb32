"""Searches of a user whose index the process does not hold: they read little, and none waits for the index."""

import threading

import numpy as np
import pytest

from integration_tests.contract.support import NO_THREAD, ids, texts
from langchain_memtools import MemoryStore
from langchain_memtools.search.index import Index
from langchain_memtools.storage.sql.pgvector import PgVector
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import FixedEmbeddings
from testkit.proxy import LatencyProxy

WIDTH = 256
KEY = "A" * 43 + "="


def notes(count):
    vectors = np.random.default_rng(0).normal(size=(count, WIDTH))
    said = {f"note{n} about nothing": vector for n, vector in enumerate(vectors)}
    queries = {"query": vectors[123], "What about note77?": vectors[5] + vectors[6] + vectors[7]}
    return list(said), FixedEmbeddings(said | queries, default=np.ones(WIDTH))


def fill(url, embeddings, said, users=("ann",), **options):
    with MemoryStore(url, embeddings, jobs=NO_THREAD, **options) as store:
        for user in users:
            store.user(user).session("first").add_messages(said[:100])
            store.user(user).session("second").add_messages(said[100:])
        store.flush()


@pytest.mark.parametrize("options", [{}, {"encryption_key": KEY}], ids=["plain", "encrypted"])
def test_a_sample_finds_messages_by_meaning_and_by_a_rare_word(postgres_url, monkeypatch, options):
    monkeypatch.setattr("langchain_memtools.search.cold.RANKED_IN_FULL", 100)
    said, embeddings = notes(700)
    fill(postgres_url, embeddings, said, **options)
    with MemoryStore(postgres_url, embeddings, jobs=NO_THREAD, cache_bytes=0, **options) as store:
        ann = store.user("ann")
        assert texts(ann.recall_messages("query", k=1)) == [said[123]]
        assert said[77] in texts(ann.recall_messages("What about note77?", k=4))
        assert {hit.session_id for hit in ann.recall_messages("query", k=3, session_id="first")} == {"first"}
        assert said[123] in ann.recall_context("query").text


def test_a_sample_of_everything_ranks_as_the_index_does(postgres_url):
    said, embeddings = notes(600)
    fill(postgres_url, embeddings, said)
    with MemoryStore(postgres_url, embeddings, jobs=NO_THREAD) as store:
        found = []
        for _ in range(3):
            found.append(texts(store.user("ann").recall_messages("What about note77?", k=4)))
            runtime_of(store).indexes.wait()
        assert runtime_of(store).indexes.nbytes > 600 * WIDTH
        assert found[0] == found[2]
        assert said[77] in found[0]


def test_searches_go_on_while_an_index_loads_and_an_erasure_drops_it(postgres_url, monkeypatch):
    said, embeddings = notes(600)
    loading, release, catch_up = threading.Event(), threading.Event(), Index.catch_up

    def slowly(index, *arguments):
        caught_up = catch_up(index, *arguments)
        loading.set()
        assert release.wait(30)
        return caught_up

    with MemoryStore(postgres_url, embeddings, jobs=NO_THREAD) as store:
        ann, indexes = store.user("ann"), runtime_of(store).indexes
        ann.remember_many([{"text": text, "id": n} for n, text in enumerate(said)])
        monkeypatch.setattr(Index, "catch_up", slowly)
        assert [ids(ann.recall("query", k=1)) for _ in range(2)] == [["123"]] * 2
        assert loading.wait(30)
        assert ids(ann.recall("query", k=1)) == ["123"]
        ann.erase()
        release.set()
        indexes.wait()
        assert (indexes.nbytes, ann.recall("query")) == (0, [])


def test_an_index_loads_after_the_search_that_earned_it(postgres_url, monkeypatch):
    (said, embeddings), cached, scan = notes(600), [], PgVector.scan
    with MemoryStore(postgres_url, embeddings, jobs=NO_THREAD) as store:
        ann, indexes = store.user("ann"), runtime_of(store).indexes
        ann.remember_many(said)
        monkeypatch.setattr(
            PgVector, "scan", lambda *given: indexes.wait() or cached.append(indexes.nbytes) or scan(*given)
        )
        for _ in range(3):
            assert texts(ann.recall("query", k=1)) == [said[123]]
            indexes.wait()
        assert cached == [0, 0]


def test_users_who_take_turns_do_not_push_each_other_out_of_a_small_cache(postgres_url):
    (said, embeddings), users = notes(600), ["ann", "bob", "cat"]
    fill(postgres_url, embeddings, said, users)
    with (
        LatencyProxy(postgres_url, latency=0) as proxy,
        MemoryStore(proxy.url, embeddings, jobs=NO_THREAD, cache_bytes=1_000_000) as store,
    ):
        read = []
        for _ in range(12):
            with proxy.counting() as traffic:
                for user in users:
                    assert said[123] in store.user(user).recall_context("query").text
                    runtime_of(store).indexes.wait()
            read.append(traffic.received)
    assert max(read[2:]) < 0.8 * read[0]  # one is cached, and nobody is loaded again


def test_a_message_index_keeps_a_byte_of_each_dimension(url):
    said, embeddings = notes(300)
    wide = FixedEmbeddings({text: np.resize(one, 4096) for text, one in embeddings.mapping.items()}, np.ones(4096))
    with MemoryStore(url, wide, jobs=NO_THREAD) as store:
        store.user("ann").session("s").add_messages(said)
        store.flush()
        assert [texts(store.user("ann").recall_messages("query", k=1)) for _ in range(2)] == [[said[123]]] * 2
        assert 300 * 4096 < runtime_of(store).indexes.nbytes < 2 * 300 * 4096
