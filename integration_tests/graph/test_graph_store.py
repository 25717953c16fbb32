import json
import random
import time

import pytest
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from integration_tests.formats.make_fixtures import NOW, open_store
from integration_tests.formats.released import load_format
from langchain_memtools import InvalidInput, JobOptions, MemoryStore, ReadOnly
from langchain_memtools.graph import GraphStore
from langchain_memtools.search.cache import IndexCache
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import REMOVAL_NOTICES, walk
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.transfer import export_lines, import_lines
from testkit.embeddings import CountedEmbeddings, WordEmbeddings

NO_THREAD = JobOptions(thread=False)
LABELS = ["memories", "users", "ann", "an", "bob", "é %_"]
RULES = {"second": lambda namespace: namespace[1], "last": lambda namespace: namespace[-1], "nobody": lambda _: None}


class ScatteredEmbeddings(CountedEmbeddings):
    """No two texts are equally close to a third, so a ranking has no ties."""

    def vector(self, text):
        numbers = random.Random(text)
        return [numbers.gauss() for _ in range(8)]


@pytest.fixture
def store(url):
    with MemoryStore(url, embeddings=WordEmbeddings(512), jobs=NO_THREAD) as store:
        yield store


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on by some minutes."""

    def by(minutes):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 60 * minutes)

    return by


def keys(items):
    return [item.key for item in items]


def contents(items):
    return [(item.namespace, item.key, item.value) for item in items]


@pytest.mark.parametrize(("seed", "rule"), list(enumerate([None, None, *RULES])))
def test_random_operations_agree_with_langgraphs_store(url, seed, rule):
    dice, model, fields = random.Random(seed), ScatteredEmbeddings("scattered"), ["text", "tags[*]"]
    written = {}

    def path(least=0, labels=LABELS):
        return tuple(dice.choices(labels, k=dice.randint(least, 3)))

    def reference():
        # Made afresh, as it goes on listing emptied namespaces and matching an item's replaced text.
        expected = InMemoryStore(index={"dims": 8, "embed": model, "fields": fields})
        for (namespace, key), (value, index) in written.items():
            expected.put(namespace, key, value, index)
        return expected

    with MemoryStore(url, embeddings=model) as store:
        actual = GraphStore(store, *([RULES[rule]] if rule else []), fields=fields)
        namespaces, matched = [path(1) for _ in range(25)], 0
        for step in range(300):
            place, roll = (dice.choice(namespaces), dice.choice(["", "k", "k.2", "ключ"])), dice.random()
            if roll < 0.4:
                tags = [f"tag {step} {n}" for n in range(dice.randint(0, 2))]
                value = {"text": f"text {step}", "tags": tags, "n": dice.randint(0, 5), "in": {"odd": step % 2 == 1}}
                written[place] = value, dice.choice([None, None, False, ["text"], ["absent"]])
                actual.put(*place, *written[place])
            elif roll < 0.5:
                written.pop(place, None)
                actual.delete(*place)
            elif roll < 0.6:
                assert contents(filter(None, [actual.get(*place)])) == contents(filter(None, [reference().get(*place)]))
            elif roll < 0.7:
                options = {"prefix": path(labels=[*LABELS, "*"])[:2], "suffix": path(labels=[*LABELS, "*"])[:1]}
                options |= {"max_depth": dice.choice([None, 1, 2]), "limit": 6, "offset": dice.randint(0, 1)}
                assert actual.list_namespaces(**options) == reference().list_namespaces(**options)
            else:
                order = {dice.choice(["$gt", "$gte", "$lt", "$lte", "$ne", "$eq"]): dice.randint(0, 5)}
                options = {
                    "filter": dice.choice([None, None, {"n": order}, {"in": {"odd": True}}, {"tags": []}, {"x": None}]),
                    "query": dice.choice([None, f"query {step}"]),
                    "limit": dice.randint(0, 12),
                }
                options["offset"] = 0 if options["query"] else dice.randint(0, 2)
                prefix = place[0][: dice.randint(0, 3)]
                got, expected = actual.search(prefix, **options), reference().search(prefix, **options)
                assert contents(got) == contents(expected)
                assert [item.score for item in got] == pytest.approx([item.score for item in expected], abs=1e-5)
                matched += len(got)
        assert matched > 100


async def test_pages_of_a_query_cover_each_item_once(store):
    items = GraphStore(store, fields=["text"])
    for key, text, index in [("far", "tax", None), ("plain", "tea", False), ("near", "green tea", None)]:
        await items.aput(("docs",), key, {"text": text}, index)
    pages = [await items.asearch(("docs",), query="tea", limit=1, offset=offset) for offset in range(4)]
    assert [keys(page) for page in pages] == [["near"], ["far"], ["plain"], []]


def test_a_batch_reads_before_it_writes_and_fails_whole(store):
    items, place = GraphStore(store), (("docs",), "k")
    assert items.batch([PutOp(*place, {"n": 1}), PutOp(*place, {"n": 2}), GetOp(*place)]) == [None] * 3
    first = items.get(*place)
    with pytest.raises(InvalidInput, match="JSON"):
        items.batch([PutOp(*place, {"n": 3}), PutOp(("docs",), "bad", {"n": object()})])
    assert items.get(*place).value == {"n": 2}
    items.put(*place, {"text": "a\0b \ud83d"})
    assert (items.get(*place).value, items.get(*place).created_at) == ({"text": "a\0b \ud83d"}, first.created_at)


@pytest.mark.parametrize("layout", ["memories/{}", "users/{}/prefs", "user/{}", "{}/memories", "{}/memories/work"])
def test_export_and_erase_reach_a_users_items_and_recall_never_does(store, layout):
    items = GraphStore(store)
    namespaces = {user: tuple(layout.format(user).split("/")) for user in ("ann", "anne")}
    for user, namespace in {**namespaces, "nobody": ("docs",)}.items():
        items.put(namespace, user, {"text": "green tea"})
    assert store.user("ann").export()["graph_items"] == [
        {"namespace": [*namespaces["ann"]], "key": "ann", "value": {"text": "green tea"}}
    ]
    assert store.user("anne").recall("green tea") == store.shared.recall("green tea") == []
    assert store.user("ann").erase()["graph_items"] == 1
    assert keys(items.search(())) == ["anne", "nobody"]
    assert set(items.list_namespaces()) == {namespaces["anne"], ("docs",)}


def test_a_rule_of_ones_own(store):
    items = GraphStore(store, lambda namespace: namespace[2] if namespace[0] == "orgs" else None)
    items.put(("orgs", "acme", "ann"), "a", {})
    items.put(("orgs", "acme"), "b", {})
    store.user("ann").erase()
    assert keys(items.search(("orgs",))) == ["b"]
    with pytest.raises(InvalidInput, match="to that user too"):
        GraphStore(store, lambda namespace: "bob" if "bob" in namespace else namespace[0]).put(("ann", "bob"), "k", {})


def test_reads_renew_a_ttl_and_expired_items_are_deleted(store, wait):
    items, namespace = GraphStore(store, ttl={"default_ttl": 10}), ("users", "ann")
    for key in ("got", "found", "peeked", "unread"):
        items.put(namespace, key, {"name": key})
    items.put(namespace, "kept", {}, ttl=None)
    items.put(("brief",), "k", {}, ttl=1)
    wait(8)
    items.get(namespace, "got")
    items.search(namespace, filter={"name": "found"})
    items.get(namespace, "peeked", refresh_ttl=False)
    wait(8)
    assert keys(items.search((), refresh_ttl=False)) == ["got", "found", "kept"]
    assert (items.get(namespace, "unread"), items.list_namespaces()) == (None, [namespace])
    wait(8)
    store.flush()
    assert len(records_of(store, spaces.GRAPH_ITEM)) == len(records_of(store, spaces.GRAPH_VECTOR)) == 1


def records_of(store, space):
    return list(walk(runtime_of(store).records, "ann", space))


def test_an_items_vectors_are_renewed_replaced_and_deleted_with_it(url, wait):
    model, namespace = WordEmbeddings(64), ("users", "ann")
    with MemoryStore(url, embeddings=model, jobs=NO_THREAD) as store:
        items = GraphStore(store, fields=["tags[*]"], ttl={"default_ttl": 10})
        items.put(namespace, "k", {"tags": ["tax", "rent", "fees", "tea"]})
        for _ in range(3):
            wait(8)
            model.batches.clear()
            assert (items.search(namespace, query="tea")[0].score, model.texts) == (pytest.approx(1), ["tea"])
        items.put(namespace, "k", {"tags": ["tax"]})
        assert len(records_of(store, spaces.GRAPH_VECTOR)) == 1
        items.delete(namespace, "k")
        assert records_of(store, spaces.GRAPH_VECTOR) == []


def test_an_export_brings_the_vectors_of_items(store, tmp_path):
    GraphStore(store, fields=["tags[*]"]).put(("users", "ann"), "k", {"tags": ["tax", "tea"]})
    model = WordEmbeddings(512)
    with MemoryStore(tmp_path / "copy.db", embeddings=model, jobs=NO_THREAD) as copy:
        import_lines(copy, map(json.dumps, export_lines(store)))
        for _ in range(2):
            model.batches.clear()
            assert (GraphStore(copy).search((), query="tea")[0].score, model.texts) == (pytest.approx(1), ["tea"])
        assert "vectors" not in records_of(copy, spaces.GRAPH_ITEM)[0].body


def test_a_query_leaves_many_vectors_in_postgres(postgres_url, monkeypatch):
    monkeypatch.setattr("langchain_memtools.search.cache.LARGE", 5)
    with MemoryStore(postgres_url, embeddings=WordEmbeddings(512), jobs=NO_THREAD) as store:
        items = GraphStore(store, fields=["text"])
        items.batch([PutOp(("docs", str(n % 2)), str(n), {"text": f"word{n}"}) for n in range(50)])
        (found,) = items.search(("docs", "1"), query="word7", limit=1)
        assert (found.key, found.score) == ("7", pytest.approx(1))
        assert runtime_of(store).indexes.nbytes < 50 * 512 * 4


def test_items_follow_a_change_of_embedding_model(url):
    with MemoryStore(url, jobs=NO_THREAD) as store:
        items = GraphStore(store)
        items.put(("docs",), "far", {"text": "tax"})
        items.put(("docs",), "near", {"text": "tea"})
        assert [(item.key, item.score) for item in items.search((), query="tea")] == [("far", None), ("near", None)]
        for model in (WordEmbeddings(256), WordEmbeddings(512, "wider")):
            store.reembed(model)
            assert keys(items.search((), query="tea")) == ["near", "far"]
            model.batches.clear()
            items.search((), query="tea")
            assert model.texts == ["tea"]


def test_searches_follow_another_store_without_reading_everything_again(store, url, monkeypatch):
    items, namespace = GraphStore(store), ("users", "ann")
    with MemoryStore(url, embeddings=WordEmbeddings(512), jobs=NO_THREAD) as other:
        writer = GraphStore(other)
        for key in ("kept", "changed", "deleted"):
            writer.put((*namespace, key), key, {"text": "tax"})
        assert len(items.search(namespace, query="tea", filter={"text": "tax"})) == 3
        writer.put((*namespace, "changed"), "changed", {"text": "tea"})
        writer.delete((*namespace, "deleted"), "deleted")
        with monkeypatch.context() as patch:
            patch.delattr(IndexCache, "_load")
            assert keys(items.search(namespace, query="tea")) == ["changed", "kept"]
            assert keys(items.search(namespace, filter={"text": "tax"})) == ["kept"]
            assert items.list_namespaces(prefix=namespace) == [(*namespace, "changed"), (*namespace, "kept")]
        for n in range(REMOVAL_NOTICES + 2):
            writer.put((*namespace, "kept"), "kept", {"n": n})
        assert [item.value for item in items.search(namespace)] == [{"n": n}, {"text": "tea"}]
        other.user("ann").erase()
        assert items.search(namespace) == []
        writer.put(namespace, "new", {})
        assert keys(items.search(namespace)) == ["new"]


def test_changing_a_result_changes_no_later_one(store):
    items = GraphStore(store)
    items.put(("docs",), "k", {"tags": ["tea"]})
    for query in (None, "tea", None):
        (found,) = items.search(("docs",), query=query, filter={"tags": ["tea"]})
        assert found.value == {"tags": ["tea"]}
        found.value["tags"].clear()


def test_the_cache_counts_vectors_and_filtered_values(store):
    items, text = GraphStore(store), "tea " * 1000
    items.batch([PutOp(("docs",), str(n), {"text": f"{n} {text}"}) for n in range(50)])
    items.search(("docs",), query="tea")
    loaded = runtime_of(store).indexes.nbytes
    assert loaded > 50 * (len(text) + 512 * 4)
    items.search(("docs",), filter={"text": "tea"})
    assert runtime_of(store).indexes.nbytes > loaded + 50 * len(text)


def test_a_read_only_store_reads_items_that_have_a_ttl(url):
    with MemoryStore(url) as store:
        GraphStore(store).put(("docs",), "k", {"n": 1}, ttl=10)
    with MemoryStore(url, read_only=True) as store:
        assert GraphStore(store).get(("docs",), "k").value == {"n": 1}
        with pytest.raises(ReadOnly):
            GraphStore(store).delete(("docs",), "k")


def test_comparisons_skip_missing_fields_and_order_text(store):
    items = GraphStore(store)
    for key, value in {"old": {"day": "2025-01-01"}, "new": {"day": "2026-01-01"}, "undated": {}}.items():
        items.put(("docs",), key, value)
    assert keys(items.search(("docs",), filter={"day": {"$gt": "2025-06-01"}})) == ["new"]


def test_bad_input_is_named(store):
    items = GraphStore(store)
    with pytest.raises(InvalidInput, match=r"\$near"):
        items.search(("docs",), filter={"n": {"$near": 1}})
    with pytest.raises(InvalidInput, match="ttl"):
        items.put(("docs",), "k", {}, ttl=-1)
    with pytest.raises(InvalidInput, match="list of paths"):
        items.put(("docs",), "k", {}, index="text")
    with pytest.raises(InvalidNamespaceError):
        items.batch([GetOp(("users.ann",), "k")])


def test_items_of_format_1_are_searched_without_being_embedded_again(url, monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW + 1)
    load_format(url, 1)
    with open_store(url) as store:
        items, model = GraphStore(store, lambda _: "ann"), store.shared.as_vectorstore().embeddings
        for _ in range(2):
            model.batches.clear()
            (found,) = items.search(("prefs",), query="dark true")
            assert (found.value, found.score, model.texts) == ({"dark": True}, pytest.approx(1), ["dark true"])
        assert len(records_of(store, spaces.GRAPH_VECTOR)) == 1
