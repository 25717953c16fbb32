"""How long each page of the inspector takes for a user with 100,000 messages."""

import base64
from collections.abc import Callable
from functools import partial

from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.bench import BACKENDS, Bench, settle
from benchmarks.data import World
from benchmarks.report import Cell, Result, Table, verdict
from benchmarks.timing import Samples, check, race
from langchain_memtools import JobOptions, MemoryStore
from langchain_memtools.store.internals import runtime_of
from testkit.inspector import Visitor

_TARGET_MS = 200
_SHORT = 100  # messages in each short conversation
_KEY = base64.urlsafe_b64encode(bytes(32)).decode()


def _fill(store: MemoryStore, world: World, count: int) -> None:
    """Half of the messages are in one conversation, which has a branch."""
    ann = store.user("ann")
    ann.remember_many({"text": text, "id": str(n)} for n, text in enumerate(world.texts(count // 100)))
    for start in range(0, count, _SHORT):
        texts = enumerate(world.texts(_SHORT), start)
        messages = [(AIMessage if n % 2 else HumanMessage)(text, id=str(n)) for n, text in texts]
        ann.session("long" if start < count // 2 else f"short {start}").add_messages(messages)
    ann.session("long").rewind(str(count // 2 - 2))
    store.views.create("profile")
    store.flush()
    for text in world.texts(3):  # as the user's agent would. On Postgres, that queues the building of a vector index.
        ann.recall_messages(text)
        runtime_of(store).indexes.wait()
    store.flush()


def _pages(world: World, count: int) -> dict[str, tuple[str, Callable[[], dict[str, object]], str]]:
    """For each, the page, a function that gives its query, and something that it must show."""

    def question() -> dict[str, object]:
        return {"q": f"What did I say about {world.texts(1, 6)[0]}?"}

    long = partial(dict, session="long")
    return {
        "Users": ("", partial(dict, user=None), "1 user"),
        "Memories": ("memories", dict, "semantic"),
        "Search memories": ("memories", question, "similarity"),
        "One memory": ("memory", partial(dict, collection="knowledge", id="1"), "Earlier versions"),
        "Conversations": ("conversations", dict, "short"),
        "Search messages": ("conversations", question, "#focus"),
        "Transcript, newest": ("conversation", long, "set aside here"),
        "Transcript, middle": ("conversation", partial(long, at=count // 4), 'id="focus"'),
        "Transcript, Selective": ("conversation", partial(long, strategy="Selective"), "Sent:"),
        "Transcript, Everything": ("conversation", partial(long, strategy="Everything"), "Sent:"),
        "Recall": ("recall", question, "<mark>"),
        "Recall, passed over": ("recall", lambda: question() | {"passed": 1}, "passed-over"),
        "Views": ("views", dict, "profile"),
        "Jobs": ("jobs", dict, "Queued"),
    }


def measure(bench: Bench, backend: str, key: str | None = None) -> dict[str, Samples]:
    world, url, count = World(), bench.url(backend), bench.size(100_000, 400)
    options = {"embeddings": world.embeddings, "encryption_key": key}
    with MemoryStore(url, jobs=JobOptions(thread=False), **options) as store:
        _fill(store, world, count)
    if backend == "Postgres":
        settle(url)
    visitor = Visitor(store := bench.store(url, read_only=True, **options))
    bench.enter_context(visitor.client)

    def load(page: str, query: Callable[[], dict[str, object]], shown: str, _: object) -> None:
        response = visitor.client.get(visitor.url(page, **{"user": "ann"} | query()))
        check(response.status_code == 200 and shown in response.text, f"the page {page!r} shows {shown!r}")

    loads = {name: partial(load, *page) for name, page in _pages(world, count).items()}
    first = race({"Recall, a process's first": loads["Recall"]}, [0])
    loads["Recall"](0)  # on Postgres, the second search starts to load the user's index in the background
    runtime_of(store).indexes.wait()
    return race(loads, range(bench.size(20, 1)), block=5) | first


def run(bench: Bench) -> Result:
    cases = {name: (name, None) for name in BACKENDS} | {"SQLite, encrypted": ("SQLite", _KEY)}
    measured = []
    for backend, key in cases.values():
        with bench.case() as case:
            measured.append(measure(case, backend, key))
    rows: list[list[Cell]] = [
        [
            page,
            *(f"{times[page].p50:.0f} ({max(times[page].ms):.0f})" for times in measured),
            verdict(all(times[page].p50 < _TARGET_MS for times in measured)),
        ]
        for page in measured[0]
    ]
    note = (
        "The median in ms, and in brackets the slowest, once the user's search index has loaded, except in the last "
        "row. The user has 100,000 messages, half of them in one conversation, and 1,000 memories. Embedding a query "
        "is a look-up."
    )
    return Result(tables=[Table("The inspector's pages", ["Page", *cases, f"Under {_TARGET_MS} ms"], rows, note)])
