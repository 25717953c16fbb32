"""When jobs run: `flush` in an outage and behind a long queue, and a store with nothing to do."""

import threading
import time

import pytest

from integration_tests.contract.support import NO_THREAD, Breakable, echo, texts
from langchain_memtools import JobOptions, MemoryStore, Unavailable
from langchain_memtools.jobs import pacing
from langchain_memtools.storage import spaces
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel
from testkit.process import wait_until
from testkit.proxy import LatencyProxy


def test_flush_rides_out_an_outage_of_the_provider(sqlite_url):
    embeddings = Breakable()
    with MemoryStore(sqlite_url, embeddings, jobs=JobOptions(thread=False)) as store:
        for number in range(20):
            store.user(number).session("s").add_messages(["my parrot"])
        embeddings.calls_left = 0
        threading.Timer(3, setattr, (embeddings, "calls_left", 10_000)).start()
        store.flush()
        assert store.jobs.list() == []
        assert texts(store.user(19).recall_messages("parrot")) == ["my parrot"]


def test_tries_before_the_back_off_has_passed_use_up_no_attempt(url):
    embeddings = Breakable()
    with MemoryStore(url, embeddings, jobs=JobOptions(thread=False, attempts=2, backoff=600)) as store:
        embeddings.calls_left = 0
        for text in ("my parrot", "is green"):
            store.user("ann").session("s").add_messages([text])
            store.flush()
        assert [(job.status, job.attempts) for job in store.jobs.list()] == [("retrying", 1)]
        embeddings.calls_left = 99
        store.flush()
        assert store.jobs.list() == []


def test_flush_begins_with_the_callers_own_jobs(url):
    seen = []

    def extractor(request):
        seen.append(request[-1].text)
        return echo

    def open_store():
        return MemoryStore(url, model=ScriptedModel(extractor), extract=True, index_messages=False, jobs=NO_THREAD)

    with open_store() as other, open_store() as store:
        for number in range(70):
            other.user("bob").session(number).add_messages(["backlog"])
        store.user("ann").remember("tea")
        store.user("ann").session("s").add_messages(["I keep bees"])
        store.flush()
    assert (len(seen), "I keep bees" in seen[0]) == (71, True)


def test_flush_keeps_its_time_out_while_a_job_goes_on(sqlite_url):
    release = threading.Event()
    model = ScriptedModel(lambda request: release.wait(60) and echo)
    with MemoryStore(sqlite_url, model=model, extract=True, jobs=NO_THREAD) as store:
        store.user("ann").session("s").add_messages(["I keep bees"])
        with pytest.raises(Unavailable, match="still queued"):
            store.flush(timeout=0.5)
        release.set()
        store.flush()
        assert (texts(store.user("ann").list()), len(model.requests)) == (["I keep bees"], 1)


def test_the_pause_between_looks_grows_to_ten_minutes_and_a_write_ends_it(monkeypatch):
    waited = []
    monkeypatch.setattr(threading.Event, "wait", lambda event, seconds: event.is_set() or waited.append(seconds))
    pacer = pacing.Pacer(1)

    def pause(next_job=float("inf")):
        waited.clear()
        assert pacer.wait(next_job)
        return sum(waited)

    assert [pause() for _ in range(12)] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]
    assert pause(next_job=45) == 45
    pacer.wake()
    assert [pause() for _ in range(3)] == [1, 1, 2]


@pytest.mark.parametrize("url", ["postgres", "redis"], indirect=True)
def test_an_idle_store_falls_silent_yet_runs_its_own_job_at_once(url):
    jobs = JobOptions(poll=0.001, index_delay=0)
    with LatencyProxy(url, latency=0) as proxy, MemoryStore(proxy.url, WordEmbeddings(), jobs=jobs) as store:
        store.setup()
        pacer = store.jobs._worker._pacer
        wait_until(lambda: pacer.pause > 2, "the worker to slow down")
        pacer.pause = pacing.LONGEST_PAUSE  # from its next look on

        def is_silent():
            with proxy.counting() as traffic:
                time.sleep(2.5)
            return traffic.trips == 0

        wait_until(is_silent, "the worker to fall silent")
        store.user("ann").session("s").add_messages(["my parrot"])
        wait_until(lambda: not store.jobs.list(), "the job to run")


def test_a_timer_fires_however_long_the_store_has_been_idle(sqlite_url):
    with MemoryStore(sqlite_url, jobs=JobOptions(poll=0.01)) as store:
        store.user("ann").remember("gate code", "code", ttl=1)
        records = runtime_of(store).records
        wait_until(lambda: not records.get("ann", spaces.MEMORY, "knowledge", ["code"]), "the memory to be swept")
