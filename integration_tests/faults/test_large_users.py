"""Searches of a user with too many vectors to hold in the process, which Postgres answers from an HNSW index."""

import numpy as np
import pytest

from integration_tests.contract.support import NO_THREAD, everything_in, ids, texts
from langchain_memtools import MemoryStore
from langchain_memtools.search import shortlist
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import read_head
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import FixedEmbeddings


@pytest.mark.parametrize(("count", "dimensions", "indexed"), [(20_000, 8, True), (300, 3072, True), (300, 4096, False)])
def test_a_narrow_search_fills_its_k(postgres_url, monkeypatch, count, dimensions, indexed):
    monkeypatch.setattr("langchain_memtools.search.cache.LARGE", count // 2)
    query = np.eye(1, dimensions)[0]
    near = query + np.random.default_rng(0).normal(0, 0.5 / dimensions**0.5, (count, dimensions))
    far = [
        {"text": "far", "id": f"far{n:02}", "vector": np.roll(query, 1) - n / 10 * query, "metadata": {"rare": True}}
        for n in range(12)
    ]
    with MemoryStore(postgres_url, FixedEmbeddings({"query": query}), jobs=NO_THREAD) as store:
        many, few = store.user("many"), store.user("few")
        many.remember_many([{"text": "near", "id": n, "vector": vector} for n, vector in enumerate(near)] + far)
        many.remember_many([{**item, "collection": "aside", "metadata": {}} for item in far])
        few.remember_many(far)
        exact = ids(many.recall("query", k=10))
        assert ids(many.recall("query", k=10)) == exact
        runtime_of(store).indexes.wait()
        store.flush()
        assert ("USING hnsw" in everything_in(postgres_url), store.jobs.list()) == (indexed, [])
        assert len(set(ids(many.recall("query", k=10))) & set(exact)) >= 9
        for hits in (
            few.recall("query", k=10),
            many.recall("query", k=10, filter={"rare": True}),
            many.recall("query", k=10, collection="aside"),
        ):
            assert ids(hits) == [item["id"] for item in far[:10]]
        many.forget(exact[0])
        assert exact[0] not in ids(many.recall("query", k=10))
        many.erase()
        assert "USING hnsw" not in everything_in(postgres_url)


def test_very_many_messages_are_found_by_meaning_before_and_after_their_index_is_built(postgres_url, monkeypatch):
    monkeypatch.setattr("langchain_memtools.search.cache.LARGE", 100)
    vectors = np.random.default_rng(0).normal(size=(400, 16))
    said = {f"note{n}": vector for n, vector in enumerate(vectors)}
    with MemoryStore(postgres_url, FixedEmbeddings(said | {"query": vectors[123]}), jobs=NO_THREAD) as store:
        ann = store.user("ann")
        ann.session("s").add_messages(list(said))
        for indexed in (False, False, True):
            store.flush()
            assert ("USING hnsw" in everything_in(postgres_url)) == indexed
            assert texts(ann.recall_messages("query", k=1)) == ["note123"]


def test_every_row_of_a_shortlist_has_its_own_similarity(postgres_url, monkeypatch):
    monkeypatch.setattr("langchain_memtools.search.cache.LARGE", 100)
    monkeypatch.setattr(shortlist, "_SHORTLISTED", 30)
    vectors = np.random.default_rng(0).normal(size=(400, 16)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    said = {f"note{n}": vector for n, vector in enumerate(vectors)}
    with MemoryStore(postgres_url, FixedEmbeddings(said), jobs=NO_THREAD) as store:
        store.user("ann").session("s").add_messages(list(said))
        runtime = runtime_of(store)

        def listed(index):
            return shortlist.rows_to_rank(runtime, index, [], vectors[123], 0, quick=True)

        for _ in range(2):  # the first search asks for the HNSW index
            store.flush()
            head = read_head(runtime.records, "ann")
            chosen, similarities = runtime.indexes.use(runtime.main, "ann", spaces.MESSAGE, head, listed)
        assert "USING hnsw" in everything_in(postgres_url)
        assert 30 < len(chosen.rows) < 400
        assert similarities == pytest.approx(vectors[chosen.rows] @ vectors[123], abs=0.005)
