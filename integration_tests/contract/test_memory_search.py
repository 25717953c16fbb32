"""Recall: filters, thresholds, scripts, and the index that each process keeps."""

import random

import pytest

from integration_tests.contract.support import NO_THREAD, ids, texts
from langchain_memtools import Conflict, InvalidInput, MemoryStore
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import FixedEmbeddings, WordEmbeddings

METADATA = {
    "a": {"n": 1, "s": "Apple pie", "on": True, "tags": ["x"], "at": {"city": "Oslo"}},
    "b": {"n": 2.5, "s": "apple_tart", "on": False, "none": None},
    "c": {"n": 10, "s": "100%", "on": 1, "it's": "a\x00b"},
    "d": {"n": "10"},
    "e": {},
}
FILTERS = [
    ({}, "abcde"),
    ({"n": 1.0}, "a"),
    ({"n": {"$eq": "10"}}, "d"),
    ({"on": True}, "a"),
    ({"tags": ["x"]}, "a"),
    ({"none": None}, "b"),
    ({"at.city": "Oslo"}, "a"),
    ({"it's": "a\x00b"}, "c"),
    ({"n": {"$ne": 1}}, "bcd"),
    ({"n": {"$in": [1, 10]}}, "ac"),
    ({"n": {"$in": []}}, ""),
    ({"n": {"$nin": [1, 10]}}, "bd"),
    ({"n": {"$gt": 2.5}}, "c"),
    ({"n": {"$gte": 2.5}}, "bc"),
    ({"n": {"$lt": 2.5}}, "a"),
    ({"n": {"$gt": 1, "$lte": 2.5}}, "b"),
    ({"n": {"$between": [1, 2.5]}}, "ab"),
    ({"s": {"$gte": "a"}}, "b"),
    ({"s": {"$like": "apple%"}}, "b"),
    ({"s": {"$ilike": "APPLE_%"}}, "ab"),
    ({"s": {"$like": "%\\%"}}, "c"),
    ({"s": {"$like": "*"}}, ""),
    ({"none": {"$exists": True}}, "b"),
    ({"s": {"$exists": False}}, "de"),
    ({"n": 1, "on": False}, ""),
    ({"$and": [{"n": {"$gt": 0}}, {"on": False}]}, "b"),
    ({"$or": [{"n": 1}, {"$not": {"n": {"$exists": True}}}]}, "ae"),
    ({"$not": [{"n": 1}, {"n": 10}]}, "bde"),
]


def test_every_filter_means_the_same_in_recall_and_list(ann):
    ann.remember_many([{"text": "note", "id": id, "metadata": metadata} for id, metadata in METADATA.items()])
    for filter, expected in FILTERS:
        assert "".join(ids(ann.list(filter=filter))) == expected, filter
        assert "".join(sorted(ids(ann.recall("note", filter=filter)))) == expected, filter
    for bad in ({"n": {"$regex": "."}}, {"$or": []}, {"n": {"$in": 1}}, {"n": {"$between": [1]}}, "n=1", []):
        with pytest.raises(InvalidInput):
            ann.recall("note", filter=bad)


def test_topics_kind_session_and_collection_narrow_together(ann):
    ann.remember("note", "a", topics=["Food", "Straße"], session_id="s1")
    ann.remember("note", "b", topics=["travel"], kind="episodic", session_id="s1")
    ann.remember("note", "c", "other", kind="episodic")
    for narrowing, expected in [
        ({}, "abc"),
        ({"topics": ["FOOD", "Travel"]}, "ab"),
        ({"topics": "STRASSE"}, "a"),
        ({"kind": "semantic"}, "a"),
        ({"kind": "episodic", "session_id": "s1"}, "b"),
        ({"collection": "other"}, "c"),
        ({"collection": ["other", "knowledge"], "kind": "episodic"}, "bc"),
        ({"collection": "missing"}, ""),
    ]:
        assert "".join(ids(ann.list(**narrowing))) == "".join(sorted(ids(ann.recall("note", **narrowing)))) == expected


def test_higher_is_closer_under_every_metric(open_store):
    vectors = {"query": [1, 0], "same": [1, 0], "near": [0.8, 0.6], "far": [0, 1], "opposite": [-1, 0]}
    embeddings = FixedEmbeddings(vectors, default=[0, -1])
    open_store(embeddings=embeddings).user("ann").remember_many(["far", "near", "same", "opposite"])
    for cache_bytes in (0, 2**24):
        ann = open_store(embeddings=embeddings, cache_bytes=cache_bytes).user("ann")
        for metric in ("cosine", "l2", "inner_product"):
            similarities = [hit.similarity for hit in ann.recall("query", metric=metric)]
            assert similarities == pytest.approx([1, 0.8, 0, -1], abs=1e-5)
            for least, expected in [(1, ["same"]), (0.95, ["same"]), (0.8, ["same", "near"])]:
                assert texts(ann.recall("query", min_similarity=least, metric=metric)) == expected
                assert texts(ann.forget_similar("query", least, metric=metric)) == expected
            assert not ann.update_similar("unrelated", "new", 0.5, metric=metric)
    outcome = ann.update_similar("query", "new", 0.95)
    assert (outcome.updated, texts(ann.versions(outcome.match.memory.id))) == (True, ["same"])


def test_forget_similar_deletes_nothing_past_its_limit(ann):
    ann.remember_many(["green tea", "green tea leaves", "bicycle"])
    with pytest.raises(Conflict, match="Nothing was deleted"):
        ann.forget_similar("green tea", dry_run=False, limit=1)
    assert texts(ann.forget_similar("green tea", dry_run=False, limit=2)) == ["green tea", "green tea leaves"]
    assert texts(ann.list()) == ["bicycle"]


@pytest.mark.parametrize("embeddings", [None, FixedEmbeddings({}, default=[1, 1])], ids=["none", "uninformative"])
def test_words_are_found_in_any_script(open_store, embeddings):
    ann = open_store(embeddings=embeddings).user("ann")
    wanted = {
        "备用钥匙": "仓库的备用钥匙在前台",
        "予約": "会議室の予約は金曜日まで",
        "회의실": "금요일에 회의실을 예약했다",
        "กุญแจ": "กุญแจสำรองอยู่ที่แผนกต้อนรับ",
        "invoices": "The invoice is due",
    }
    ann.remember_many([*wanted.values(), *(f"other note {n} 其他事项" for n in range(20))])
    assert {query: texts(ann.recall(query))[0] for query in wanted} == wanted


def test_a_keyword_store_has_no_similarity(open_store):
    ann = open_store(embeddings=None).user("ann")
    ann.remember_many(["green tea", "bicycle"])
    assert [(hit.memory.text, hit.similarity) for hit in ann.recall("tea")] == [("green tea", None)]
    for attempt in (lambda: ann.recall("tea", min_similarity=0.5), lambda: ann.forget_similar("tea", dry_run=False)):
        with pytest.raises(InvalidInput, match="embedding model"):
            attempt()


def test_half_an_emoji_is_stored_and_found(open_store):
    class Strict(WordEmbeddings):
        def vector(self, text):
            return super().vector(text.encode().decode())

    embeddings = Strict()
    store = open_store(embeddings=embeddings)
    ann = store.user("ann")
    for text in ("launch went well \ud83d", "\ude00 party tonight", "rocket \ude80\ud83d swapped", "whole 😀"):
        ann.remember(text, id=text, topics=[text], metadata={text: text})
        ann.session(text).add_messages([text])
        store.flush()
        assert texts(ann.recall(text, k=1, filter={text: text})) == texts(ann.recall_messages(text, k=1)) == [text]
    assert "whole 😀" in embeddings.texts


@pytest.mark.parametrize("dimensions", [1, 3072, 4096, 16_000])
def test_any_width_of_vector_works(open_store, dimensions):
    store = open_store(embeddings=WordEmbeddings(dimensions))
    store.setup()
    store.user("ann").remember_many(["green tea", "red bicycle"])
    assert [texts(store.user("ann").recall("tea", k=1)) for _ in range(2)] == [["green tea"]] * 2


def test_a_cached_search_sees_another_stores_changes_at_once(ann, open_store):
    other = open_store().user("ann")

    def seen():
        return sorted((hit.memory.collection, hit.memory.text) for hit in ann.recall("note", filter={"on": True}))

    other.remember("note one", "a", metadata={"on": True})
    assert seen() == seen() == [("knowledge", "note one")]
    other.remember("note two", "b", metadata={"on": True})
    other.update("a", metadata={"on": False})
    assert seen() == [("knowledge", "note two")]
    other.move("b", "moved")
    assert seen() == [("moved", "note two")]
    other.forget("b", "moved")
    assert seen() == []
    other.erase()
    other.remember_many([{"text": "note anew", "metadata": {"on": True}}, *["filler"] * 30])
    assert seen() == [("knowledge", "note anew")]


def test_a_cache_that_missed_many_deletions_loads_again(ann, open_store, monkeypatch):
    monkeypatch.setattr("langchain_memtools.storage.transaction.REMOVAL_NOTICES", 4)
    other = open_store().user("ann")
    left = ids(other.remember_many(["note"] * 20))
    for missed in (0, 0, 3, 4, 5, 1):
        for _ in range(missed):
            other.forget(left.pop())
        assert sorted(ids(ann.recall("note", k=50))) == left


def test_a_memory_that_changes_during_a_first_search_is_still_found(postgres_url, monkeypatch):
    with MemoryStore(postgres_url, WordEmbeddings()) as store:
        ann, engine = store.user("ann"), runtime_of(store).main.vectors
        ann.remember("green tea", "m")
        fetch = engine.fetch
        monkeypatch.setattr(engine, "fetch", lambda *wanted: (ann.update("m", "black tea"), fetch(*wanted))[1])
        assert texts(ann.recall("tea")) == ["black tea"]


def test_a_first_search_ranks_as_a_cached_one(ann, open_store, clock):
    rng, words = random.Random(1), [f"word{n}" for n in range(30)]
    ann.remember_many(
        {"text": " ".join(rng.choices(words, k=rng.randint(2, 9))), "id": n, "collection": "ab"[n % 2], "ttl": 50 + n}
        for n in range(120)
    )
    ann.recall("warm")
    ann.recall("warm")
    ann.forget(100, "a")
    ann.update(101, "word1 word2", collection="b")
    clock.advance(70)
    uncached = open_store(cache_bytes=0).user("ann")
    for collection in (None, "a"):
        for query in ("word1 word2", "word7", "word3 word9 unknown"):
            first, cached = (user.recall(query, k=10, collection=collection) for user in (uncached, ann))
            assert [hit.score for hit in first] == pytest.approx([hit.score for hit in cached], abs=1e-5)
            assert ids(first)[0] == ids(cached)[0]


@pytest.mark.parametrize("length", [1e-9, 1, 1e7])
def test_messages_are_found_by_meaning_whatever_the_length_of_the_models_vectors(url, length):
    directions = {"north": [1, 0.1], "east": [0.1, 1], "west": [0.1, -1], "sunrise": [0.2, 1], "sunset": [0.2, -1]}
    embeddings = FixedEmbeddings({text: [length * part for part in parts] for text, parts in directions.items()})
    with MemoryStore(url, embeddings, jobs=NO_THREAD) as store:
        ann = store.user("ann")
        for text in ("east", "west", "north"):
            ann.session(text).add_messages([text])
        store.flush()
        assert [texts(ann.recall_messages(query, k=1)) for query in ("sunrise", "sunset")] == [["east"], ["west"]]
