"""Every release must open a store of format version 1 whole, and go on from it."""

import json

import pytest

from integration_tests.contract.support import everything_in, ids, texts
from integration_tests.formats.make_fixtures import NOW, TURN, USERS, open_store
from integration_tests.formats.released import FOLDER, backend_of, load_format_1
from langchain_memtools.graph import GraphStore
from langchain_memtools.transfer import import_file


@pytest.fixture
def backend(url):
    return backend_of(url)


@pytest.fixture
def store(url, monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW + 1)
    load_format_1(url)
    with open_store(url) as store:
        yield store


def only_fields_of(old, new):
    """A later release may export more."""
    if isinstance(old, dict):
        return {name: only_fields_of(value, new[name]) for name, value in old.items()}
    return [only_fields_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_everything_reads_back(store, backend):
    assert_whole(store, backend)
    assert not (store.user("ann").view("profile").stale or store.views.result("everyone").stale)


def test_an_export_of_that_release_imports_whole(url, monkeypatch):
    """It was made by release 0.1.0 from sqlite.sql."""
    monkeypatch.setattr("time.time", lambda: NOW + 1)
    with open_store(url) as store:
        report = import_file(store, FOLDER / "export.jsonl")
        counts = [report.added[kind] for kind in ("memories", "conversations", "messages")]
        assert (report.unreadable, report.kept, counts) == ([], [], [5, 5, 33])
        assert_whole(store, "sqlite")
        store.flush()
        assert ids(store.user("ann").recall_messages("parrot Kiwi", k=1)) == ["parrot"]
        assert "ZEBRA" not in "".join(texts(store.user("ann").list()))


def assert_whole(store, backend):
    exported = json.loads((FOLDER / f"{backend}.exported.json").read_text())
    assert only_fields_of(exported, [store.user(user).export() for user in store.users()]) == exported
    ann = store.user("ann")
    assert ann.session("pets").transcript()[:4] == TURN
    assert ann.session("pets").summary() == "They spoke of a parrot."
    assert store.shared.get("hours").text == "Open from nine"
    assert GraphStore(store, lambda _: "ann").get(("prefs",), "theme").value == {"dark": True}
    for result in (ann.view("profile"), store.views.result("everyone")):
        assert (result.status, "Likes black tea" in result.text) == ("ready", True)


def test_stored_vectors_and_search_terms_still_match(store):
    ann = store.user("ann")
    assert ann.recall("Likes black tea")[0].similarity == pytest.approx(1)
    assert [ids(ann.recall(query, mode="keyword")) for query in ("liking teas", "备用钥匙")] == [["tea"], ["key"]]
    assert ids(ann.recall_messages("parrot Kiwi", k=1)) == ["parrot"]


def test_work_goes_on_from_where_it_stood(store, url, monkeypatch):
    ann, bob = map(store.user, USERS)
    assert store.jobs.retry() == 1
    ann.session("pets").add_messages(TURN, at="2024-03-01")
    ann.session("pets").add_messages(["next"], extract=False)
    store.flush()
    assert len(ann.session("pets").transcript()) == 29
    assert ann.restore("tea").text == "Likes green tea"
    assert sorted(texts(ann.list("knowledge"))) == ["I row on Sundays", "Likes green tea", "My parrot is called Kiwi"]
    assert sorted(texts(bob.list())) == ["Rides a bicycle", "this one will fail"]
    assert bob.erase()["group_messages"] == 1
    monkeypatch.setattr("time.time", lambda: NOW + 1001)
    assert (texts(ann.list("work")), sorted(ids(ann.sessions()))) == ([], ["pets", "queued"])
    ann.erase()
    assert not any(word in everything_in(url) for word in ("Kiwi", "bicycle", "hello all", "theme"))
