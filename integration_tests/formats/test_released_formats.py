"""Every release must open a store of each released format whole, and go on from it."""

import json

import pytest

from integration_tests.contract.support import everything_in, ids, texts
from integration_tests.formats.make_fixtures import LONG_REPLY, NOW, TURN, USERS, exports_of, open_store
from integration_tests.formats.released import backend_of, exported_path, folder_of, load_format
from langchain_memtools import Conflict
from langchain_memtools.graph import GraphStore
from langchain_memtools.transfer import import_file

# Each is a version, and whether the store is encrypted.
RELEASED = {"1": (1, False), "2": (2, False), "2 encrypted": (2, True)}
since_format_2 = pytest.mark.parametrize("released", ["2", "2 encrypted"], indirect=True)


@pytest.fixture(autouse=True)
def a_second_later(monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW + 1)


@pytest.fixture(params=RELEASED)
def released(request):
    return RELEASED[request.param]


@pytest.fixture
def store(url, released):
    version, encrypted = released
    load_format(url, version, encrypted)
    with open_store(url, encrypted=encrypted) as store:
        yield store


def only_fields_of(old, new):
    """A later release may export more."""
    if isinstance(old, dict):
        return {name: only_fields_of(value, new[name]) for name, value in old.items()}
    return [only_fields_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_everything_reads_back(store, url, released):
    assert_whole(store, exported_path(backend_of(url), *released))
    assert not (store.user("ann").view("profile").stale or store.views.result("everyone").stale)


@pytest.mark.parametrize(("version", "added"), [(1, [5, 5, 33]), (2, [7, 11, 45])])
def test_an_export_of_that_release_imports_whole(url, version, added):
    """Each was made by its release from the store in sqlite.sql."""
    with open_store(url) as store:
        report = import_file(store, folder_of(version) / "export.jsonl")
        counts = [report.added[kind] for kind in ("memories", "conversations", "messages")]
        assert (report.unreadable, report.kept, counts) == ([], [], added)
        assert_whole(store, exported_path("sqlite", version, encrypted=False))
        store.flush()
        assert ids(store.user("ann").recall_messages("parrot Kiwi", k=1)) == ["parrot"]
        assert "ZEBRA" not in "".join(texts(store.user("ann").list()))
        if version >= 2:
            assert_tenant_whole(store)


def assert_whole(store, path):
    exported = json.loads(path.read_text())
    assert only_fields_of(exported, exports_of(store)) == exported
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


def assert_tenant_whole(store):
    acme = store.tenant("acme")
    ann, home = acme.user("ann"), acme.user("ann").session("home")
    assert acme.shared.get("refunds").text == "Refunds take 14 days"
    assert [item.key for item in GraphStore(acme, lambda _: "ann").search((), query="a bird")] == ["n"]
    assert [hit.session_id for hit in ann.recall_messages("salary", collection="hr")] == ["pay"]
    assert "parrot" not in ids(ann.recall_messages("parrot Kiwi", k=50))

    [end], [result] = ann.recall_messages("summit observatory", k=1), ann.recall_messages("hail noon", k=1)
    assert (end.id, result.id) == ("route", "forecast")
    assert end.passage.endswith("observatory.") and len(end.passage) < len(LONG_REPLY)

    recalled = " ".join(hit.passage for hit in ann.recall_messages("locker code OSPREY sauna van Oslo", k=50))
    assert [word for word in ("sauna", "OSPREY", "van", "Oslo") if word in recalled] == ["sauna"]

    assert (home.info().title, home.info().metadata) == ("Moving house", {"pinned": True})
    assert [event.message.text for event in home.events() if event.failed] == ["Book a van"]
    assert ids(home.branches("bergen")) == ["oslo", "bergen"]
    assert texts(ann.list("knowledge")) == ["I live in Bergen"]
    home.switch("oslo")
    assert (texts(home.transcript()), texts(ann.list("knowledge"))) == (
        ["I live in Oslo", "Noted."],
        ["I live in Oslo"],
    )


@since_format_2
def test_a_tenant_keeps_its_branches_failed_turns_passages_and_tombstones(store, url):
    assert_tenant_whole(store)
    store.tenant("acme").erase()
    assert (store.tenants(), "acme" in everything_in(url)) == ([], False)


def test_an_encrypted_store_needs_its_key(url):
    load_format(url, 2, encrypted=True)
    assert "Kiwi" not in everything_in(url)
    with open_store(url) as store, pytest.raises(Conflict, match="key"):
        store.user("ann").get("tea")
