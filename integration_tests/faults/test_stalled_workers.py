"""Processes that freeze or exit while Postgres is holding something for them."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import psycopg
import pytest

from integration_tests.contract.support import NO_THREAD, run_sql
from langchain_memtools import MemoryStore, Unavailable
from langchain_memtools.storage import spaces
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import WordEmbeddings
from testkit.process import wait_until

WAITING = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@pytest.mark.parametrize("way", ["postgres_url", "pgbouncer_url"])
def test_a_frozen_process_loses_its_lock_and_those_who_gave_up_leave_nothing_waiting(request, postgres_url, way, fork):
    url = request.getfixturevalue(way)

    def freeze(timeout):
        runtime = runtime_of(MemoryStore(url, timeout=timeout, jobs=NO_THREAD))
        child = fork(runtime.transact, "ann", lambda _: os.kill(os.getpid(), signal.SIGSTOP))
        wait_until(lambda: psutil.Process(child.pid).status() == psutil.STATUS_STOPPED, "the child to freeze")
        return child

    def can_write():
        with suppress(Unavailable):
            return ann.update("m", "coffee")

    with MemoryStore(url, timeout=1, jobs=NO_THREAD) as store:
        ann = store.user("ann")
        ann.remember("tea", "m")
        child = freeze(timeout=600)
        assert not any(can_write() for _ in range(2))
        wait_until(lambda: run_sql(postgres_url, WAITING) == [(0,)], "the server to end their waits")
        child.kill()
        freeze(timeout=0.7)
        wait_until(can_write, "the server to end the frozen transaction")


def test_an_index_build_that_outlives_its_worker_is_kept(postgres_url, fork):
    indexes = "SELECT indexrelid, indisvalid FROM pg_index WHERE indexrelid::regclass::text LIKE '%memory_8'"
    with MemoryStore(postgres_url, WordEmbeddings(8), jobs=NO_THREAD) as store, ThreadPoolExecutor() as pool:
        store.user("ann").remember("tea")
        build = runtime_of(store).main.vectors.build_index
        with psycopg.connect(postgres_url) as writer:
            writer.execute("LOCK memtools_records IN ROW EXCLUSIVE MODE")  # a build waits for open writes
            worker = fork(build, "ann", spaces.MEMORY, 8)
            wait_until(lambda: run_sql(postgres_url, indexes), "the build to begin")
            worker.kill()
            ((begun, _),) = run_sql(postgres_url, indexes)
            next_worker = pool.submit(build, "ann", spaces.MEMORY, 8)
            with pytest.raises(TimeoutError):
                next_worker.result(1)
        next_worker.result()
        assert run_sql(postgres_url, indexes) == [(begun, True)]
