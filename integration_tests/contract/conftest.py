"""The contract suite runs each test on every back end, through the sync methods and through the async ones."""

import asyncio
from contextlib import ExitStack

import pytest

from integration_tests.contract.support import turn
from langchain_memtools import JobOptions, MemoryStore, Scope, Session, Tenant
from langchain_memtools.memories.collections import Collections
from langchain_memtools.memories.views.registry import Views
from langchain_memtools.store.jobs import Jobs
from testkit.embeddings import WordEmbeddings

HANDLES = (MemoryStore, Tenant, Scope, Session, Collections, Views, Jobs)
BACKENDS = ("sqlite", "postgres", "redis", "pgbouncer", "redis_cluster")
WAYS = [(backend, mode) for backend in BACKENDS for mode in ("sync", "async")]


class ThroughAsync:
    """Looks like the object, but calls each method's async twin, in a new event loop every time."""

    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        value = getattr(self.target, name)
        if twin := getattr(self.target, f"a{name}", None):
            return lambda *args, **kwargs: asyncio.run(twin(*args, **kwargs))
        return (lambda *args, **kwargs: _wrapped(value(*args, **kwargs))) if callable(value) else _wrapped(value)


def _wrapped(value):
    return ThroughAsync(value) if isinstance(value, HANDLES) else value


@pytest.fixture(params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture
def store_url(request, way):
    return request.getfixturevalue(f"{way[0]}_url")


@pytest.fixture
def open_store(store_url, way):
    """Opens another store on the test's database, as a second process would. Jobs run only in `flush`."""
    with ExitStack() as stores:

        def open_(**options):
            jobs = JobOptions(thread=False, attempts=2, backoff=0)
            options = {"embeddings": WordEmbeddings(256), "jobs": jobs} | options
            store = stores.enter_context(MemoryStore(store_url, **options))
            return ThroughAsync(store) if way[1] == "async" else store

        yield open_


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def ann(store):
    return store.user("ann")


@pytest.fixture
def recalled(store):
    """What a new conversation is sent for a message, which is then deleted."""

    def ask(text):
        store.flush()
        sent = turn(store, "asking", text)
        store.user("ann").session("asking").delete()
        return sent.replace(text, "")

    return ask


@pytest.fixture
def clock(monkeypatch):
    """`clock.advance(seconds)` moves the time that the package sees. It stands still otherwise."""

    class Clock:
        now = 1_800_000_000.0

        def advance(self, seconds):
            self.now += seconds

    clock = Clock()
    monkeypatch.setattr("time.time", lambda: clock.now)
    return clock
