"""Writers and workers in separate processes: racing, forked, and killed."""

import itertools
import os
import random
import secrets
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from integration_tests.contract.support import NO_THREAD, echo, texts
from langchain_memtools import JobOptions, MemoryStore, Window
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel
from testkit.process import wait_until
from testkit.validity import assert_valid

EAGER = {"poll": 0.02, "backoff": 0.01, "index_delay": 0, "extract_delay": 0}


def turn(name):
    call = AIMessage(name, tool_calls=[{"name": "work", "args": {}, "id": name}])
    return [HumanMessage(name), call, ToolMessage(name, tool_call_id=name), AIMessage(name)]


def note(path, line):
    with path.open("a") as file:
        file.write(f"{line}\n")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def test_processes_that_start_at_once_on_an_empty_database_all_succeed(any_url, together):
    def write(number):
        with MemoryStore(any_url, WordEmbeddings()) as store:
            store.user("ann").session("s").add_messages([str(number)])
            store.user("ann").remember(str(number))

    together(8, write)
    with MemoryStore(any_url, WordEmbeddings()) as store:
        ann = store.user("ann")
        assert sorted(texts(ann.session("s").transcript())) == sorted(texts(ann.recall("any", k=9))) == list("01234567")


def test_sixteen_workers_forked_from_one_open_store_lose_and_interleave_nothing(any_url, together):
    with MemoryStore(any_url, WordEmbeddings(), jobs=JobOptions(**EAGER), timeout=60) as store:
        ann = store.user("ann")
        ann.remember("start", "contested")
        ann.session("s").add_messages(turn("parent"))
        assert ann.recall("start") == ann.recall("start")

        def write(number):
            for count in range(5):
                ann.session("s").add_messages(turn(f"{number}.{count}"))
                ann.update("contested", f"{number}.{count}")
                assert ann.recall("anything")

        together(16, write)
        names = [f"{number}.{count}" for number in range(16) for count in range(5)]
        runs = [(name, len(list(run))) for name, run in itertools.groupby(texts(ann.session("s").transcript()))]
        assert sorted(runs) == sorted((name, 4) for name in [*names, "parent"])
        assert sorted(texts([*ann.versions("contested"), ann.get("contested")])) == sorted([*names, "start"])


def test_a_fork_is_safe_while_other_threads_use_the_store(any_url, together):
    def keep_writing():
        while not stop.is_set():
            store.user("parent").remember(secrets.token_hex(), "m")

    def write(number):
        assert store.user("child").remember("tea") in store.user("child").list()

    stop = threading.Event()
    with MemoryStore(any_url) as store, ThreadPoolExecutor(2) as pool:
        write(0)
        writers = [pool.submit(keep_writing) for _ in range(2)]
        try:
            together(12, write)
        finally:
            stop.set()
        assert [writer.exception() for writer in writers] == [None, None]
        assert len(list(store.user("child").list())) == 13


def test_a_writer_killed_a_hundred_times_loses_no_acknowledged_write(url, fork, tmp_path):
    rng, acknowledged = random.Random(7), tmp_path / "acknowledged"

    def write(life):
        ann = MemoryStore(url, WordEmbeddings(8), jobs=JobOptions(lease=0.5, attempts=200, **EAGER)).user("ann")
        for count in itertools.count():
            name = f"{life}.{count}"
            ann.session("s").add_messages(turn(name))
            ann.remember_many([name, name])
            note(acknowledged, name)

    with MemoryStore(url, WordEmbeddings(8), jobs=NO_THREAD) as store:
        ann = store.user("ann")
        for life in range(100):
            writer = fork(write, life)
            wait_until(lambda life=life: f"{life}.0" in lines(acknowledged), "the first write")
            time.sleep(rng.uniform(0, 0.03))
            writer.kill()
            writer.join()
            assert writer.exitcode == -signal.SIGKILL
            assert_valid([*ann.session("s").context(Window(turns=3)), HumanMessage("next")])
        messages, memories = Counter(texts(ann.session("s").transcript())), Counter(texts(ann.list()))
        assert (set(messages.values()), set(memories.values())) == ({4}, {2})
        assert set(lines(acknowledged)) <= memories.keys() <= messages.keys()


def test_jobs_take_effect_once_though_a_worker_is_killed_and_a_model_fails(url, fork, tmp_path):
    calls = tmp_path / "calls"

    def reply(request):
        user = next(name for name in ("killed", "garbled", "hopeless", "deadly") if name in request[-1].text)
        first = user not in lines(calls)
        note(calls, user)
        if user == "deadly" or (user == "killed" and first):
            os.kill(os.getpid(), signal.SIGKILL)
        return RuntimeError("quota spent") if user == "hopeless" else "{broken" if user == "garbled" and first else echo

    def open_store(script):
        jobs = JobOptions(thread=False, lease=1, attempts=2, **EAGER)
        return MemoryStore(url, model=ScriptedModel(script), extract=True, index_messages=False, jobs=jobs)

    users = ["killed", "garbled", "hopeless", "deadly"]
    with open_store(echo) as store:
        for user in users:
            store.user(user).session("s").add_messages([user])
        exits = []
        while 0 not in exits:
            worker = fork(lambda: open_store(reply).flush())
            worker.join()
            exits.append(worker.exitcode)
            assert worker.exitcode in (0, -signal.SIGKILL)
        assert (len(exits), Counter(lines(calls))) == (4, dict.fromkeys(users, 2))
        assert [texts(store.user(user).list()) for user in users] == [["killed"], ["garbled"], [], []]
        reasons = {job.user_id: job.error for job in store.jobs.list("failed")}
        assert "quota spent" in reasons["hopeless"]
        assert "worker died" in reasons["deadly"]
        assert store.jobs.retry() == 2
        store.flush()
        assert [texts(store.user(user).list()) for user in users] == [[user] for user in users]


@pytest.mark.parametrize(("jobs", "lease", "thinking"), [(60, 15, 0.02), (1, 1.5, 3.5)], ids=["many", "past its lease"])
def test_four_workers_share_a_queue_and_run_each_job_once(url, fork, tmp_path, jobs, lease, thinking):
    calls = tmp_path / "calls"

    def reply(request):
        note(calls, os.getpid())
        time.sleep(thinking)
        return echo

    def open_store():
        options = JobOptions(thread=False, lease=lease, **EAGER)
        return MemoryStore(url, WordEmbeddings(), ScriptedModel(reply), extract=True, jobs=options)

    with open_store() as store:
        for _ in range(4):
            fork(lambda: open_store().jobs.work())
        for number in range(jobs):
            store.user(number % 7).session(number).add_messages([f"fact {number}"])
        wait_until(lambda: not store.jobs.list(), "the queue to empty")
        found = [text for user in store.users() for text in texts(store.user(user).list())]
        assert sorted(found) == sorted(f"fact {number}" for number in range(jobs))
        assert len(lines(calls)) == jobs
        assert len(set(lines(calls))) >= min(jobs, 2)
