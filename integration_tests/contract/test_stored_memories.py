"""Remembering, reading, changing and forgetting memories, and their collections."""

import asyncio
import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from integration_tests.contract.support import everything_in, ids, texts
from langchain_memtools import Conflict, InvalidInput, NotFound


def test_a_memory_reads_back_whole_from_another_store(ann, open_store):
    metadata = {"n": 1, "deep": {"list": [1.5, None, True]}, "nul\x00": "\x00", "big": 2**70}
    saved = ann.remember("Likes tea", "tea", "notes", metadata, ["Food", "food", "Drink"], "episodic", "s1")
    assert open_store().user("ann").get("tea", "notes") == saved
    assert (saved.text, saved.metadata, saved.topics) == ("Likes tea", metadata, ["Food", "Drink"])
    assert (saved.kind, saved.session_id, saved.version, saved.created_at.tzinfo) == ("episodic", "s1", 1, UTC)
    assert json.loads(json.dumps(saved.to_dict()))["metadata"] == metadata
    plain = ann.remember("Has a cat")
    assert (plain.collection, plain.kind, plain.metadata, plain.topics) == ("knowledge", "semantic", {}, [])


def test_what_is_missing_is_not_found(ann):
    ann.remember("elsewhere", id="x", collection="other")
    for attempt in (ann.get, ann.forget, ann.versions, ann.sources, ann.restore):
        with pytest.raises(NotFound, match="'x'"):
            attempt("x")
    for attempt in (ann.update, ann.move):
        with pytest.raises(NotFound, match="'x'"):
            attempt("x", "new")


def test_owners_with_similar_ids_reach_only_their_own(store):
    owners = ["t_1", "t-1", "t_10", "t%", "t*", "T_1", "t_1 ", "t:1", "t%3A1", "{t}", "t\x00", "t\x010000", "\x01store"]
    for owner in owners:
        store.user(owner).remember(f"secret of {owner}")
    store.shared.remember("secret of everyone")
    assert store.users() == sorted(owners)
    for owner in owners:
        user, own = store.user(owner), [f"secret of {owner}"]
        assert texts(user.recall("secret", k=50)) == texts(user.list()) == own
        assert texts(user.forget_similar("secret", threshold=-1, dry_run=False)) == own
    assert texts(store.shared.list()) == ["secret of everyone"]
    for nobody in ("", None, True, ["t_1"]):
        with pytest.raises(InvalidInput, match="user_id"):
            store.user(nobody)


def test_one_id_in_other_collections_or_users_is_another_memory(store):
    for id, notes, tasks in [("plan", "notes", "tasks"), ("a\x00b", "a", "a\x00"), ("%/:*", "x:y", "x")]:
        u1, u2 = store.user(1), store.user("2")
        u1.remember("first", id, notes)
        u1.remember("second", id, tasks)
        third = u2.remember("third", id, notes)
        u1.update(id, "changed", collection=notes)
        assert u1.forget(id, tasks).text == "second"
        assert (store.user("1").get(id, notes).text, texts(u1.versions(id, notes))) == ("changed", ["first"])
        assert texts(u1.list(tasks)) == []
        assert (u2.get(id, notes), u2.versions(id, notes)) == (third, [])


def test_the_same_id_replaces_and_keeps_a_version_only_of_a_change(ann, clock):
    first = ann.remember("v1", id="m", metadata={"a": 1})
    clock.advance(5)
    assert ann.remember("v1", id="m", metadata={"a": 1}) == first
    second = ann.remember("v2", id="m", merge=True)
    assert (second.metadata, second.version, second.created_at) == ({"a": 1}, 2, first.created_at)
    assert second.updated_at - first.updated_at == timedelta(seconds=5)
    assert ann.versions("m") == [first]
    assert ann.remember("v3", id="m").metadata == {}


def test_update_changes_only_the_given_fields(ann):
    ann.remember("Likes tea", "m", metadata={"a": 1}, topics=["x", "y"])
    assert ann.update("m", topics=["z"]).topics == ["z"]
    assert ann.update("m", kind="episodic", session_id="s2").metadata == {"a": 1}
    cleared = ann.update("m", metadata={}, topics=[], kind="semantic")
    assert (cleared.metadata, cleared.topics, cleared.kind, cleared.session_id) == ({}, [], "semantic", "s2")
    assert ann.recall("Likes tea")[0].similarity == pytest.approx(1)
    with pytest.raises(InvalidInput, match="nothing to update"):
        ann.update("m")


def test_a_change_from_one_to_true_is_a_change(ann):
    ann.remember("flagged", "m", metadata={"flag": 1})
    ann.update("m", metadata={"flag": True})
    assert ann.get("m").metadata["flag"] is True


def test_restore_makes_an_earlier_version_current(ann):
    for number in range(1, 13):
        ann.remember(f"text{number}", "m", metadata={"n": number} if number > 1 else None)
    assert [old.version for old in ann.versions("m")] == list(range(1, 12))
    assert ann.restore("m").text == "text11"
    restored = ann.restore("m", 1)
    assert (restored.text, restored.metadata, restored.version) == ("text1", {}, 14)
    assert ann.recall("text1")[0].similarity == pytest.approx(1)
    with pytest.raises(NotFound, match="version 99"):
        ann.restore("m", 99)


def test_move_takes_versions_sources_and_the_vector_along(ann):
    ann.remember("old words", "m", source="handbook.pdf")
    ann.update("m", "new words")
    assert ann.move("m", "archive").collection == "archive"
    assert texts(ann.versions("m", "archive")) == ["old words"]
    assert [(s.kind, s.document_id) for s in ann.sources("m", "archive")] == [("document", "handbook.pdf")]
    assert ann.recall("new words", collection="archive")[0].similarity == pytest.approx(1)
    assert (ann.remember("another", "m").version, ann.versions("m"), ann.sources("m")) == (1, [], [])
    with pytest.raises(Conflict, match="already has"):
        ann.move("m", "archive")
    assert texts(ann.list()) == ["new words", "another"]


def test_a_batch_is_stored_whole_or_not_at_all(ann):
    ann.collections.create("closed")
    ann.collections.update("closed", archive=True)
    for bad, error in [
        ("", InvalidInput),
        ({"txet": "a"}, InvalidInput),
        ({"text": "a", "collection": "closed"}, Conflict),
    ]:
        with pytest.raises(error):
            ann.remember_many(["fine", bad])
    assert texts(ann.list()) == []
    when = datetime(2020, 1, 2, tzinfo=UTC)
    saved = ann.remember_many(["a", {"text": "b", "id": "x", "created_at": when}, {"text": "c", "id": "x"}])
    assert (texts(saved), ann.get("x").created_at, texts(ann.versions("x"))) == (["a", "b", "c"], when, ["b"])
    assert ann.remember_many([]) == []


def test_pages_give_each_memory_once_though_others_are_deleted_between_them(ann):
    names = ["B", "a", "a b", "a-b", "a\x02", "ab", "é", "日", "😀", "\uffee"]
    ann.remember_many([{"text": "t", "id": id, "collection": where} for where in ("A", "b", "b2") for id in names])
    everything = [(where, id) for where in ("A", "b", "b2") for id in sorted(names)]
    assert [(m.collection, m.id) for m in ann.list(limit=7)] == everything
    assert [(m.collection, m.id) for m in ann.list(["b2", "A"], limit=3)] == everything[:10] + everything[20:]

    async def read_all(page):
        return [memory async for memory in page]

    assert len(asyncio.run(read_all(ann.list(limit=4)))) == 30
    first = ann.list("b", limit=5)
    ann.forget(first.items[-1].id, "b")
    second = ann.list("b", limit=5, cursor=first.cursor)
    assert (ids(first.items + second.items), second.cursor) == (sorted(names), None)
    with pytest.raises(InvalidInput, match="cursor"):
        ann.list(cursor="nonsense")


def test_an_expired_memory_is_never_served_and_is_then_swept(store, ann, clock, store_url):
    ann.remember("door code QUOKKA", "short", ttl=100)
    ann.update("short", "door code WOMBAT")
    ann.remember("door bell", "long", ttl=timedelta(hours=1))
    ann.remember("door mat", "lifted", ttl=100)
    assert ann.update("lifted", ttl=math.inf).expires_at is None
    assert len(ann.recall("door")) == len(ann.recall("door")) == 3
    clock.advance(101)
    for attempt in (ann.get, ann.versions, ann.forget, lambda id: ann.update(id, ttl=500), ann.get):
        with pytest.raises(NotFound):
            attempt("short")
    assert sorted(ids(ann.recall("door"))) == ids(ann.list()) == ["lifted", "long"]
    assert ann.export()["counts"]["memories"] == 2
    store.flush()
    assert not any(word in everything_in(store_url) for word in ("QUOKKA", "WOMBAT"))
    clock.advance(3600)
    reused = ann.remember("door knob", "long")
    assert (reused.version, reused.expires_at, ann.versions("long")) == (1, None, [])


def test_forgetting_leaves_no_row_with_the_text(ann, store_url):
    ways = {
        "ZEBRA": lambda: ann.forget("m"),
        "OKAPI": lambda: ann.forget(ann.move("m", "other").id, "other"),
        "TAPIR": lambda: ann.forget_similar("gate code", threshold=0.3, dry_run=False),
    }
    for word, forget in ways.items():
        ann.remember(f"gate code {word}-41", "m", metadata={"word": word})
        ann.update("m", f"gate code {word}-42")
        ann.update("m", f"gate code {word}-43")
        assert word in everything_in(store_url)
        forget()
        assert word not in everything_in(store_url)


def test_collections_are_created_renamed_archived_and_deleted(store, ann):
    assert (ann.collections.create("work").user_id, store.shared.collections.create("work").user_id) == ("ann", None)
    ann.collections.create("clients", parent="work")
    ann.remember("old desk", "m", "work")
    ann.update("m", "new desk", collection="work")
    assert ann.collections.update("work", rename="job").name == "job"
    assert [(one.name, one.parent) for one in ann.collections.list()] == [("clients", "job"), ("job", None)]
    assert texts(ann.versions("m", "job")) == ["old desk"]
    assert ann.recall("new desk", collection="job")[0].similarity == pytest.approx(1)
    assert ann.collections.update("job", archive=True).archived
    assert ann.collections.get("job").archived
    ann.forget("m", "job")
    ann.collections.delete("clients")
    ann.collections.delete("job")
    assert (ann.collections.list(), len(store.shared.collections.list())) == ([], 1)


def test_collections_refuse_what_would_clash_or_lose_memories(ann):
    collections = ann.collections
    ann.remember_many([{"text": "t", "id": name, "collection": name} for name in ("full", "closed")])
    collections.update("closed", archive=True)
    collections.create("parent")
    collections.create("child", "parent")
    for attempt, reason in [
        (lambda: collections.create("full"), "already"),
        (lambda: collections.update("child", rename="full"), "already"),
        (lambda: collections.delete("full"), "has memories"),
        (lambda: collections.delete("parent"), "child"),
        (lambda: collections.update("closed", archive=False), "cannot be undone"),
        (lambda: collections.create("new", "closed"), "archived"),
        (lambda: ann.move("full", "closed", "full"), "archived"),
        (lambda: ann.update("closed", "new", collection="closed"), "archived"),
    ]:
        with pytest.raises(Conflict, match=reason):
            attempt()
    for attempt in (collections.get, collections.delete, lambda name: collections.create("new", name)):
        with pytest.raises(NotFound):
            attempt("missing")
    assert ids(ann.list()) == ["closed", "full"]


def test_a_memory_replaced_by_other_words_does_not_cite_the_old_source(ann):
    def cited():
        return [source.document_id for source in ann.sources("m")]

    ann.remember("noon", "m", source="old.pdf")
    ann.remember("noon", "m")
    ann.update("m", "at noon")
    ann.remember("at twelve", "m", merge=True)
    assert cited() == ["old.pdf"]
    ann.remember("at ten", "m", source="new.pdf")
    assert cited() == ["new.pdf"]


def test_restore_brings_back_the_session_too(ann):
    ann.remember("Likes tea", "m")
    ann.update("m", session_id="s1")
    ann.update("m", session_id="s2")
    assert [ann.restore("m", version).session_id for version in (2, 1)] == ["s1", None]
