"""Deleted text must leave SQLite's files, the write-ahead log included."""

import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from langchain_core.messages import HumanMessage

from integration_tests.contract.support import NO_THREAD
from langchain_memtools import MemoryStore, Unavailable


@pytest.fixture
def store(tmp_path):
    with MemoryStore(tmp_path / "main.db", sessions_url=tmp_path / "chats.db", timeout=1, jobs=NO_THREAD) as store:
        yield store


@pytest.fixture
def on_disk(tmp_path):
    return lambda: any(b"ZEBRA" in file.read_bytes() for file in tmp_path.iterdir())


@contextmanager
def reading(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM memtools_meta").fetchall()
        yield


@pytest.mark.parametrize("how", ["forget", "memory expires", "delete_message", "delete", "chat expires", "erase"])
def test_each_way_to_delete_leaves_no_text_in_any_file(store, on_disk, how, monkeypatch):
    ann = store.user("ann")
    chat = ann.session("s", ttl=100)
    if how in ("forget", "memory expires", "erase"):
        ann.remember("gate code ZEBRA", "m", ttl=100)
    if how not in ("forget", "memory expires"):
        chat.add_messages([HumanMessage("gate code ZEBRA", id="m"), "more"])
    assert on_disk()
    if "expires" in how:
        later = time.time() + 101
        monkeypatch.setattr("time.time", lambda: later)
        store.flush()
    elif how in ("forget", "erase"):
        ann.forget("m") if how == "forget" else ann.erase()
    else:
        chat.delete_message("m") if how == "delete_message" else chat.delete()
    assert not on_disk()


def test_text_that_a_reader_held_goes_with_the_next_write(store, on_disk, tmp_path):
    store.user("ann").remember("gate code ZEBRA", "m")
    with reading(tmp_path / "main.db"):
        store.user("ann").forget("m")
        assert on_disk()
    store.user("bob").remember("tea")
    assert not on_disk()


@pytest.mark.parametrize("file", ["main.db", "chats.db"])
def test_erase_reports_no_success_while_a_reader_holds_the_text(store, on_disk, tmp_path, file):
    ann = store.user("ann")
    ann.remember("gate code ZEBRA")
    ann.session("s").add_messages(["gate code ZEBRA"])
    with reading(tmp_path / file), pytest.raises(Unavailable, match="open read"):
        ann.erase()
    ann.erase()
    assert not on_disk()
