"""At each limit a call works, and just past it the call is refused and changes nothing."""

import random
from pathlib import Path

import pytest

from integration_tests.contract.support import NO_THREAD, texts
from langchain_memtools import InvalidInput, MemoryStore, limits
from testkit.embeddings import WordEmbeddings


def nested(depth, key):
    return {key: nested(depth - 1, key) if depth > 1 else 1}


def incompressible(size):
    return "".join(random.Random(size).choices([chr(code) for code in range(33, 127)], k=size))


def test_each_limit_is_reached_and_not_passed(url):
    with MemoryStore(url, WordEmbeddings(8), jobs=NO_THREAD) as store:
        ann = store.user("ann")

        def long_ids(size):
            name = incompressible(size)
            for text in ("old", "new"):
                store.user(name).remember(text, name[::-1], name.swapcase())
            store.user(name).session(name[::-1]).add_messages(["hi"], author=name.swapcase())

        overhead = len('{"type":"human","content":""}')
        for limit, attempt in [
            (limits.ID_BYTES, long_ids),
            (limits.MEMORY_CHARACTERS, lambda size: ann.remember("記" * size)),
            (limits.METADATA_BYTES, lambda size: ann.remember("t", metadata={"k": "v" * (size - 8)})),
            (limits.MESSAGE_BYTES, lambda size: ann.session("s").add_messages(["x" * (size - overhead)])),
            (limits.NESTING, lambda size: ann.remember("t", metadata=nested(size, "k"))),
            (limits.NESTING, lambda size: ann.recall("t", filter={"$not": nested(size - 1, "k")})),
            (limits.FILTER_CONDITIONS, lambda size: ann.recall("t", filter=dict.fromkeys(map(str, range(size))))),
            (limits.TOPICS, lambda size: ann.remember("t", topics=map(str, range(size)))),
            (limits.K, lambda size: ann.recall("t", k=size)),
        ]:
            attempt(limit)
            with pytest.raises(InvalidInput, match=f"{limit}|{limit:,}"):
                attempt(limit + 1)
        for batch in (ann.remember_many, ann.session("s").add_messages):
            with pytest.raises(InvalidInput, match=f"{limits.BATCH:,}"):
                batch(["t"] * (limits.BATCH + 1))
        store.flush()
        assert (len(list(ann.list())), store.jobs.list()) == (4, [])
        assert [len(text) for text in texts(ann.session("s").transcript())] == [limits.MESSAGE_BYTES - overhead]


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "production.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper() and not name.startswith("DEFAULT"):
            assert f"| {value:,} " in manual, name
