"""Async calls use the store's own threads, and wait for one no longer than the store's time-out."""

import asyncio
import contextvars
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from integration_tests.contract.support import NO_THREAD, texts
from langchain_memtools import InvalidInput, MemoryStore, Unavailable, create_memory_agent
from langchain_memtools.graph import GraphStore
from langchain_memtools.search.local_model import LocalEmbeddings
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.threads import Threads
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel
from testkit.process import wait_until

MANY = 60  # more than a store has threads


class NativelyAsync(WordEmbeddings):
    async def aembed_documents(self, texts):
        return self.embed_documents(texts)

    async def aembed_query(self, text):
        return self.embed_query(text)


def ids(number):
    return {"configurable": {"user_id": f"user{number}", "session_id": "s"}}


def agent_on(store):
    return create_memory_agent(ScriptedModel(["Hello."] * (2 * MANY)), store=store)


async def test_writes_that_wait_for_a_locked_file_leave_the_loops_threads_free(tmp_path):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
    async with MemoryStore(tmp_path / "m.db", timeout=60, jobs=NO_THREAD) as store:
        await store.asetup()
        ann, agent = store.user("ann"), agent_on(store)
        with closing(sqlite3.connect(tmp_path / "m.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            writes = asyncio.gather(
                *(ann.aremember(f"note {n}") for n in range(2)),
                *(ann.session("s").aadd_messages([f"message {n}"]) for n in range(2)),
                *(GraphStore(store).aput(("docs",), str(n), {}) for n in range(2)),
                *(agent.ainvoke({"messages": "Hi"}, ids(n)) for n in range(2)),
            )
            await asyncio.sleep(0.5)
            assert await asyncio.wait_for(asyncio.to_thread(sum, [1, 2]), 20) == 3
            assert not writes.done()
        await writes
        assert sorted(texts(await ann.alist())) == ["note 0", "note 1"]


async def test_no_async_method_uses_the_loops_threads():
    unusable = ThreadPoolExecutor(1)
    unusable.shutdown()
    asyncio.get_running_loop().set_default_executor(unusable)
    async with MemoryStore(":memory:", NativelyAsync(), jobs=NO_THREAD) as store:
        ann, vectors = store.user("ann"), store.user("ann").as_vectorstore()
        added = await vectors.aadd_texts(["green tea", "black tea"])
        await store.aflush()
        assert len([memory async for memory in await ann.alist(limit=1)]) == 2
        assert len(await ann.arecall("tea")) == len(await vectors.amax_marginal_relevance_search("tea")) == 2
        assert len(await vectors.aget_by_ids(added)) == 2 and await vectors.adelete(added)
        assert await GraphStore(store).asearch(("docs",), query="tea") == []
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))  # closing the loop needs one


@pytest.mark.timeout(60)
async def test_many_turns_on_a_hung_server_fail_within_twice_the_time_out(server):
    async def waited(number):
        start = time.monotonic()
        with pytest.raises(Unavailable):
            await agent.ainvoke({"messages": "Hi"}, ids(number))
        return time.monotonic() - start

    async with MemoryStore(server.url, timeout=2, jobs=NO_THREAD) as store:
        agent = agent_on(store)
        await asyncio.gather(*(agent.ainvoke({"messages": "Hi"}, ids(number)) for number in range(12)))
        server.pause()
        waits = await asyncio.gather(*map(waited, range(MANY)))
        server.resume()
        assert max(waits) < 2 * 2
        assert (await agent.ainvoke({"messages": "Hi"}, ids(0)))["messages"][-1].text == "Hello."


async def test_a_call_that_gets_no_thread_in_time_fails_and_never_runs():
    release = threading.Event()
    async with MemoryStore(":memory:", timeout=0.2, jobs=NO_THREAD) as store:
        busy = asyncio.gather(
            *(runtime_of(store).threads.run(release.wait) for _ in range(MANY)), return_exceptions=True
        )
        await asyncio.sleep(0)
        with pytest.raises(Unavailable, match="threads"):
            await store.shared.aremember("late")
        release.set()
        assert True in await busy  # work that had begun was not cut short
        assert not store.shared.list()


async def test_flushes_and_local_embedding_batches_hold_up_no_search(monkeypatch):
    release = threading.Event()

    def embed(self, texts):
        if texts[0] == "slow":
            release.wait()
        return [[1.0, 0.0]] * len(texts)

    monkeypatch.setattr(LocalEmbeddings, "embed_documents", embed)
    monkeypatch.setattr(MemoryStore, "flush", lambda *_: release.wait())
    async with MemoryStore(":memory:", "local", jobs=NO_THREAD) as store:
        ann = store.user("ann")
        await ann.aremember("tea")
        slow = asyncio.gather(*(work for _ in range(MANY) for work in (store.aflush(), ann.aremember("slow"))))
        try:
            await asyncio.sleep(0.2)
            assert [hit.memory.text for hit in await asyncio.wait_for(ann.arecall("tea"), 20)] == ["tea"]
        finally:
            release.set()
        await slow


async def test_threads_see_context_variables_and_end_with_the_store():
    request = contextvars.ContextVar("request")
    request.set("mine")
    async with MemoryStore(":memory:") as store:
        threads = runtime_of(store).threads
        assert await threads.run(request.get) == "mine"
        thread = await threads.run(threading.current_thread)
    wait_until(lambda: not thread.is_alive(), "the thread to end")
    with pytest.raises(InvalidInput, match="closed"):
        await store.ausers()
    await store.aclose()


def test_a_forked_child_gets_threads_of_its_own(sqlite_url, together):
    with MemoryStore(sqlite_url, jobs=NO_THREAD) as store:
        asyncio.run(store.shared.aremember("parent"))
        together(2, lambda number: asyncio.run(store.shared.aremember(f"child {number}")))
        assert sorted(texts(store.shared.list())) == ["child 0", "child 1", "parent"]


def test_a_call_that_gets_no_thread_logs_no_error(caplog):
    threads, release = Threads(1, timeout=0.05), threading.Event()

    async def main():
        busy = asyncio.ensure_future(threads.run(release.wait))
        await asyncio.sleep(0)
        with pytest.raises(Unavailable, match="busy"):
            await threads.run(int)
        release.set()
        await busy

    asyncio.run(main())
    threads.close()
    assert not caplog.records
