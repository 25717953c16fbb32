"""Work on many conversations, or on very large messages, takes few round trips and little memory."""

import base64
import os
import tracemalloc
from contextlib import contextmanager

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from integration_tests.contract.support import NO_THREAD, texts
from langchain_memtools import MemoryStore
from testkit.embeddings import WordEmbeddings
from testkit.proxy import LatencyProxy

COUNT = 120
PHOTO = 500_000  # bytes


@pytest.mark.parametrize("server", ["postgres_url", "redis_url"])
def test_short_conversations_are_indexed_exported_and_erased_together(server, request):
    embeddings = WordEmbeddings()
    with (
        LatencyProxy(request.getfixturevalue(server), latency=0) as proxy,
        MemoryStore(proxy.url, embeddings, jobs=NO_THREAD, session_ttl=3600) as store,
    ):
        ann = store.user("ann")
        for n in range(COUNT):
            ann.session(f"s{n:03}").add_messages([HumanMessage(f"parcel{n} is late"), AIMessage(f"reply{n}")])
        ann.session("s007").update(title="Seventh")
        with proxy.counting() as indexing:
            store.flush()
        assert indexing.trips <= 5 * COUNT
        assert embeddings.calls <= COUNT // 20
        assert texts(ann.recall_messages("parcel77", k=1)) == ["parcel77 is late"]

        with proxy.counting() as exporting:
            seventh = ann.export()["sessions"][7]
        assert seventh["title"] == "Seventh"
        assert [one["message"]["content"] for one in seventh["messages"]] == ["parcel7 is late", "reply7"]
        with proxy.counting() as erasing:
            counts = ann.erase()
        assert (counts["sessions"], counts["messages"], counts["jobs"]) == (COUNT, 2 * COUNT, COUNT)
        assert max(exporting.trips, erasing.trips) < 40
        assert store.users() == []


def test_a_conversation_that_cannot_be_indexed_does_not_hold_up_the_others(url, monkeypatch):
    def passages(text, kind):
        if text == "poison":
            raise ValueError("unreadable")
        return [(0, len(text))]

    monkeypatch.setattr("langchain_memtools.conversations.search_entries.passages", passages)
    with MemoryStore(url, WordEmbeddings(), jobs=NO_THREAD) as store:
        for user, text in (("ann", "green tea"), ("bob", "poison"), ("cat", "black tea")):
            store.user(user).session("s").add_messages([text])
        store.flush()
        assert [(job.user_id, job.status) for job in store.jobs.list()] == [("bob", "failed")]
        assert [texts(store.user(user).recall_messages("tea")) for user in ("ann", "cat")] == [
            ["green tea"],
            ["black tea"],
        ]


@contextmanager
def at_most(photos):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < photos * PHOTO
    finally:
        tracemalloc.stop()


def test_photos_are_never_all_in_memory(url, monkeypatch):
    monkeypatch.setattr("langchain_memtools.conversations.progress.BATCH_BYTES", 2 * PHOTO)
    with MemoryStore(url, WordEmbeddings(), jobs=NO_THREAD) as store:
        ann = store.user("ann")
        for n in range(40):
            photo = {"type": "image", "mime_type": "image/png", "base64": base64.b64encode(os.urandom(PHOTO)).decode()}
            ann.session("s").add_messages([HumanMessage([{"type": "text", "text": f"photo{n}"}, photo], id=f"m{n}")])
        with at_most(photos=20):
            store.flush()
        assert [ann.recall_messages(f"photo{n}", k=1)[0].id for n in (0, 39)] == ["m0", "m39"]
        with at_most(photos=20):
            ann.session("s").delete_message("m20")
            store.flush()
        with at_most(photos=2):
            assert ann.erase()["messages"] == 39
