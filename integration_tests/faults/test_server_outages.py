"""Servers that restart, crash, hang or are down."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from integration_tests.contract.support import NO_THREAD, redis_at, texts
from langchain_memtools import JobOptions, MemoryStore, Unavailable
from testkit.embeddings import WordEmbeddings
from testkit.process import wait_until
from testkit.servers import RedisCluster


def test_the_same_objects_work_at_once_after_a_restart(server):
    with MemoryStore(server.url, WordEmbeddings(), jobs=NO_THREAD) as store:
        ann, chat = store.user("ann"), store.user("ann").session("s")
        with ThreadPoolExecutor(6) as pool:  # so that several idle connections die
            list(pool.map(lambda n: ann.remember(f"note {n}"), range(30)))
        for first_call in (chat.transcript, lambda: ann.remember("after"), lambda: chat.add_messages(["after"])):
            chat.add_messages(["before"])
            server.restart()
            first_call()
        assert texts(chat.transcript()) == ["before", "before", "before", "after"]
        assert Counter(texts(ann.recall("after", k=50)))["after"] == 1


def test_no_acknowledged_write_is_lost_or_doubled_by_restarts_and_crashes_under_load(server):
    acknowledged, stop = [], threading.Event()
    jobs = JobOptions(poll=0.02, index_delay=0, backoff=0.01, lease=1, attempts=50)

    def write(number):
        for count in itertools.takewhile(lambda _: not stop.wait(0.005), itertools.count()):
            name = f"w{number}x{count}"
            with suppress(Unavailable):
                ann.session("s").add_messages([name, name])
                ann.remember(name)
                acknowledged.append(name)

    with MemoryStore(server.url, WordEmbeddings(), jobs=jobs) as store, ThreadPoolExecutor(4) as pool:
        ann = store.user("ann")
        writers = [pool.submit(write, number) for number in range(4)]
        try:
            for outage in (server.stop, server.kill, server.stop, server.kill, server.start):
                goal = len(acknowledged) + 20
                wait_until(lambda goal=goal: len(acknowledged) > goal, "writes to go on")
                outage()
                server.start()
        finally:
            stop.set()
        for writer in writers:
            writer.result()
        messages = Counter(texts(ann.session("s").transcript()))
        assert set(messages.values()) == {2}
        assert set(Counter(texts(ann.list())).values()) == {1}
        assert set(acknowledged) <= set(texts(ann.list())) <= messages.keys()
        wait_until(lambda: not store.jobs.list(), "the worker thread to catch up")
        assert acknowledged[-1] in texts(ann.recall_messages(acknowledged[-1]))


def assert_unavailable(*stores):
    """The calls overlap, and are more than a pool has connections. One that never ends fails on the test's limit."""
    calls = [
        call
        for user in (store.user("ann") for store in stores)
        for call in (user.recall, user.remember, user.get, user.recall_messages, user.session("s").add_messages) * 3
    ]
    with ThreadPoolExecutor(len(calls)) as pool:
        errors = [future.exception() for future in [pool.submit(call, "tea") for call in calls]]
    assert {type(error) for error in errors} == {Unavailable}


@pytest.mark.timeout(60)
def test_a_hung_or_stopped_server_is_unavailable_until_it_is_back(server):
    with MemoryStore(server.url, timeout=1) as store:
        store.user("ann").remember("green tea", "m")
        for fail, recover in [(server.pause, server.resume), (server.stop, server.start)]:
            fail()
            with MemoryStore(server.url, timeout=1) as unconnected:
                assert_unavailable(store, unconnected)
                recover()
                assert store.user("ann").get("m").text == unconnected.user("ann").get("m").text == "green tea"


@pytest.mark.timeout(45)
@pytest.mark.usefixtures("own_redis")  # skips where there is no Redis to start
def test_a_hung_or_stopped_cluster_is_unavailable_until_it_is_back():
    with RedisCluster(durable=True) as cluster, MemoryStore(cluster.url, timeout=1) as store:
        store.user("ann").remember("green tea", "m")

        def is_back():
            with suppress(Unavailable):
                return store.user("ann").get("m")

        for fail, recover in [("pause", "resume"), ("stop", "start")]:
            for node in cluster.nodes:
                getattr(node, fail)()
            with MemoryStore(cluster.url, timeout=1) as unconnected:
                assert_unavailable(store, unconnected)
                assert_unavailable(store)
            for node in cluster.nodes:
                getattr(node, recover)()
            wait_until(is_back, "the cluster to answer")
        cluster.nodes[0].pause()  # the one that the URL names

        def is_served(user):
            with suppress(Unavailable):
                return store.user(user).sessions() == []
            return False

        on_that_node, elsewhere = 4, 0
        assert [is_served(user) for user in (elsewhere, on_that_node, elsewhere)] == [True, False, True]


def test_a_full_redis_refuses_a_write_whole(own_redis):
    with MemoryStore(own_redis.url, jobs=NO_THREAD) as store, redis_at(own_redis.url) as client:
        ann = store.user("ann")
        ann.remember("kept", "m")
        ann.session("s").add_messages(["kept"])
        client.config_set("maxmemory", 1)
        for write in (ann.remember, ann.session("s").add_messages):
            with pytest.raises(Unavailable, match="maxmemory"):
                write("refused")
        assert texts(ann.list()) == texts(ann.session("s").transcript()) == ["kept"]
        assert ann.erase()["memories"] == 1
