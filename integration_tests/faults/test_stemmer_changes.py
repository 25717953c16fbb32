"""A store that is written with one release of the stemmer and read with another."""

import importlib.metadata
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from integration_tests.contract.support import NO_THREAD, everything_in, texts
from langchain_memtools import MemoryStore
from langchain_memtools.search import terms
from langchain_memtools.storage.format import terms_version
from langchain_memtools.transfer import export_file, import_file
from testkit.embeddings import FixedEmbeddings

SAID = "I left university"


@contextmanager
def older_stemmer():
    """Like PyStemmer 2.2, it gives "university" another stem."""

    def forget_what_was_made():
        for cache in (terms._all_terms, terms._content_terms):
            cache.clear()
        terms_version.cache_clear()

    stemmer = SimpleNamespace(Stemmer=lambda *_: SimpleNamespace(stemWord=lambda word: word[:7]))
    real = importlib.metadata.version
    version = patch("importlib.metadata.version", lambda name: "2.2.0.3" if name == "pystemmer" else real(name))
    with patch.object(terms, "Stemmer", stemmer), version:
        forget_what_was_made()
        try:
            yield
        finally:
            forget_what_was_made()


def write(url, user="ann", embeddings=None):
    with MemoryStore(url, embeddings, jobs=NO_THREAD) as store:
        store.user(user).remember(SAID)
        store.user(user).session("s").add_messages([SAID, "and took up sailing"])
        store.flush()


def flush(url):
    with MemoryStore(url, jobs=NO_THREAD) as store:
        store.flush()


def found(url, user="ann"):
    """How many memories and messages a new process finds."""
    with MemoryStore(url, read_only=True) as store:
        return len(store.user(user).recall("university")), len(store.user(user).recall_messages("university"))


def test_memories_are_found_at_once_and_messages_after_the_job(url):
    with older_stemmer():
        write(url)
        write(url, "bob")
    assert found(url) == (1, 0)
    flush(url)
    assert found(url) == found(url, "bob") == (1, 1)


def test_nothing_is_embedded_again_and_the_vectors_stay(url):
    with older_stemmer():
        write(url, embeddings=FixedEmbeddings({SAID: [0, 1]}, default=[1, 0]))
    embeddings = FixedEmbeddings({"query": [0, 1]})  # it knows no other text
    with MemoryStore(url, embeddings, jobs=NO_THREAD) as store:
        ann = store.user("ann")
        before = list(ann.list())
        store.flush()
        assert (store.jobs.list(), list(ann.list())) == ([], before)
        assert texts(ann.recall("university", mode="keyword")) == [SAID]
        assert ann.recall("query")[0].similarity == pytest.approx(1)
        assert texts(ann.recall_messages("query", k=1)) == [SAID]


def test_with_two_stemmers_at_work_the_newer_wins_and_the_rewriting_ends(url):
    write(url)
    with older_stemmer():
        write(url)
        assert found(url)[0] == 2
    flush(url)
    assert found(url) == (2, 2)
    settled = everything_in(url)
    with older_stemmer():
        flush(url)
    flush(url)
    assert everything_in(url) == settled


def test_after_a_downgrade_the_older_stemmer_takes_over(sqlite_url, monkeypatch):
    write(sqlite_url)
    with older_stemmer():
        write(sqlite_url)
        assert found(sqlite_url) == (2, 1)
        later = time.time() + 3601
        monkeypatch.setattr("time.time", lambda: later)
        flush(sqlite_url)
        assert found(sqlite_url) == (2, 2)


def test_an_export_made_with_another_stemmer_is_searchable(sqlite_url, tmp_path):
    with older_stemmer(), MemoryStore(tmp_path / "old.db", jobs=NO_THREAD) as old:
        write(tmp_path / "old.db")
        export_file(old, tmp_path / "export.jsonl")
    with MemoryStore(sqlite_url, jobs=NO_THREAD) as store:
        store.flush()
        import_file(store, tmp_path / "export.jsonl")
        store.flush()
    assert found(sqlite_url) == (1, 1)
