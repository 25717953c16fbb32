"""What a write costs across a network, and that the short way to add memories stays right beside other writers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from integration_tests.contract.support import NO_THREAD, texts
from langchain_memtools import Conflict, MemoryStore
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import read_head
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import WordEmbeddings
from testkit.proxy import LatencyProxy

on_servers = pytest.mark.parametrize("url", ["postgres", "redis"], indirect=True)


@on_servers
def test_remembering_takes_three_round_trips(url):
    with LatencyProxy(url, latency=0) as proxy, MemoryStore(proxy.url, WordEmbeddings(), jobs=NO_THREAD) as store:
        ann = store.user("ann")
        for _ in range(3):  # a connection's first use of a statement takes another, to prepare it
            with proxy.counting() as traffic:
                ann.remember("green tea", ttl=1000)
        assert traffic.trips == 3


def test_many_writers_to_one_scope_lose_nothing_and_an_index_follows_them(any_url):
    with MemoryStore(any_url, WordEmbeddings(), jobs=NO_THREAD, timeout=60) as store, ThreadPoolExecutor(16) as pool:

        def write(number):
            store.shared.remember(f"note {number}", collection=f"c{number % 3}")
            store.shared.remember(f"contested {number}", "one", "c0")
            store.shared.recall("note", collection="c1")

        list(pool.map(write, range(48)))
        assert len(store.shared.recall("note", collection=["c0", "c1", "c2"], k=100)) == 49
        assert len(store.shared.versions("one", "c0")) == 47
        records = runtime_of(store).records
        revs = [one.rev for space in (spaces.MEMORY, spaces.VERSION) for one in records.changes("", space, 0, 999)]
        assert len(set(revs)) == len(revs)
        assert max(revs) <= read_head(records, "").rev


@on_servers
@pytest.mark.parametrize("meanwhile", ["addition", "same id", "archive", "erase"])
def test_an_addition_notices_what_happened_between_its_read_and_its_commit(url, meanwhile, monkeypatch):
    with MemoryStore(url, jobs=NO_THREAD) as store, MemoryStore(url, jobs=NO_THREAD) as other:
        ann, rival, records = store.user("ann"), other.user("ann"), runtime_of(store).records
        ann.remember("first", "a")
        interfere = {
            "addition": lambda: rival.remember("rival", "b"),
            "same id": lambda: rival.remember("rival", "m"),
            "archive": lambda: rival.collections.update("knowledge", archive=True),
            "erase": rival.erase,
        }[meanwhile]
        add, added = records.add, []
        monkeypatch.setattr(records, "add", lambda *given: (interfere(), added.append(add(*given)), added[0])[2])
        if meanwhile == "archive":
            with pytest.raises(Conflict, match="archived"):
                ann.remember("mine", "m")
        else:
            ann.remember("mine", "m")
            assert texts(ann.versions("m")) == ["rival"] * (meanwhile == "same id")
            assert (texts(rival.recall("mine")), len(ann.collections.list())) == (["mine"], 1)
        assert added == [meanwhile == "addition"]
