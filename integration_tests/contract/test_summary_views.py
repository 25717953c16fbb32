"""Summary views: their definitions, every status of a result, and what a result may never show."""

import pytest
from pydantic import BaseModel

from integration_tests.contract.support import echo, echo_model, everything_in
from langchain_memtools import Conflict, InvalidInput, NotFound
from langchain_memtools.memories.views import building
from testkit.models import ScriptedModel


@pytest.fixture
def store(open_store):
    return open_store(model=echo_model())


def test_views_are_created_changed_and_deleted_for_every_process(store, ann, open_store, store_url):
    other = open_store().views
    assert other.list() == []
    view = store.views.create("PROFILE", "Describe them.", topics=["food"])
    assert other.list() == [other.get("PROFILE")] == [view]
    ann.remember("Likes tea", topics=["Food"])
    store.views.refresh("PROFILE")
    other.update("PROFILE", description="For the front desk")
    assert not ann.view("PROFILE").stale
    assert other.update("PROFILE", topics=None).topics is None
    assert ann.view("PROFILE").stale
    with pytest.raises(Conflict):
        store.views.create("PROFILE")
    for bad in ({"group_by": ["owner"]}, {"group_by": 5}, {"refresh": "often"}, {"schema": {"type": 5}}, {"kinds": 1}):
        with pytest.raises(InvalidInput):
            store.views.create("bad", **bad)
    store.views.delete("PROFILE")
    with pytest.raises(NotFound):
        ann.view("PROFILE")
    assert "PROFILE" not in everything_in(store_url)


def test_a_result_passes_through_every_status(open_store):
    during = []
    model = ScriptedModel(
        [lambda _: during.append(watcher.view("v").status) or "first", RuntimeError("down"), "second"]
    )
    store = open_store(model=model)
    ann, watcher = store.user("ann"), open_store().user("ann")
    store.views.create("v", max_memories=2)
    assert ann.view("v").status == "empty"
    ann.remember("one", "a")
    assert ann.view("v").status == "cold"
    store.views.refresh("v", "ann", wait=False)
    assert ann.view("v").status == "pending"
    store.flush()
    store.views.refresh("v")
    result = ann.view("v")
    assert (during, result.status, result.stale, result.text) == (["refreshing"], "ready", False, "first")
    ann.remember_many([{"text": "two", "id": "b"}, {"text": "three", "id": "c"}])
    result = ann.view("v")
    assert (result.status, result.stale, result.memory_count, result.source_ids) == ("ready", True, 3, ["a"])
    store.views.refresh("v", "ann")
    result = ann.view("v")
    assert (result.status, result.error_code, result.text) == ("failed", "model_failed", "first")
    store.views.refresh("v", "ann")
    result = store.views.result("v", "ann")
    assert (result.text, result.truncated, result.source_ids, len(model.requests)) == ("second", True, ["b", "c"], 3)


def test_a_structured_result_is_checked_against_its_schema(open_store):
    class Profile(BaseModel):
        city: str

    store = open_store(model=ScriptedModel(['{"city": 5}', "Oslo", '```json\n{"city": "Oslo"}\n```', "{}"]))
    store.user("ann").remember("Lives in Oslo")
    store.views.create("v", schema=Profile)
    outcomes = []
    for _ in range(3):
        store.views.refresh("v")
        result = store.user("ann").view("v")
        outcomes.append(result.error_code or result.data)
    assert outcomes == ["output_validation_failed", "output_validation_failed", {"city": "Oslo"}]
    store.views.update("v", schema={"$ref": "#/$defs/missing"})
    store.views.refresh("v")
    assert store.user("ann").view("v").error_code == "output_validation_failed"


def test_groups_keep_apart_and_only_a_view_across_users_joins_them(store, ann):
    ann.remember("ALPHA", session_id="s1")
    ann.remember("BETA", kind="episodic", collection="diary")
    store.user("bob").remember("GAMMA", session_id="s1")
    store.shared.remember("DELTA")
    store.views.create("user", refresh="continuous")
    store.views.create("session", group_by=["session"], refresh="continuous")
    store.views.create("both", group_by=["kind", "collection"], refresh="continuous")
    store.views.create("all", across_users=True, refresh="continuous")
    store.flush()

    def shown(result):
        return "".join(word[0] for word in ("ALPHA", "BETA", "GAMMA", "DELTA", "OMEGA") if word in result.text)

    assert [shown(ann.view("user")), shown(store.shared.view("user"))] == ["AB", "D"]
    assert [shown(ann.view("session", session_id="s1")), shown(ann.view("session"))] == ["A", "B"]
    assert shown(ann.view("both", kind="episodic", collection="diary")) == "B"
    ann.remember("OMEGA")
    store.flush()
    assert [shown(ann.view("user")), shown(store.views.result("all"))] == ["ABO", "ABGO"]
    for attempt in (
        lambda: ann.view("all"),
        lambda: ann.view("both", kind="episodic"),
        lambda: store.views.result("user"),
    ):
        with pytest.raises(InvalidInput):
            attempt()


def test_a_view_never_shows_what_is_gone(store, ann, clock, store_url):
    store.views.create("own")
    store.views.create("all", across_users=True)
    store.user("bob").remember("bob's own")
    for remove in (
        lambda: ann.forget("m"),
        lambda: (ann.update("m", "reworded"), ann.forget("m")),
        lambda: clock.advance(101),
        lambda: (clock.advance(101), ann.remember("reused", "m")),
        ann.erase,
    ):
        ann.remember_many(["harmless", {"text": "SECRET", "id": "m", "ttl": 100}])
        store.views.refresh("own")
        store.views.refresh("all")
        assert "SECRET" in ann.view("own").text
        assert "SECRET" in store.views.result("all").text
        remove()
        assert "SECRET" not in f"{ann.view('own')} {store.views.result('all')} {ann.export()}"
        store.flush()
        assert "SECRET" not in everything_in(store_url)


@pytest.mark.parametrize("across_users", [False, True])
def test_what_is_forgotten_while_the_model_writes_is_not_stored(open_store, store_url, across_users):
    ann = open_store().user("ann")
    for remove in (lambda: ann.forget("m"), ann.erase, lambda: (ann.forget("m"), ann.remember("reused", "m"))):
        ann.remember_many(["harmless", {"text": "SECRET", "id": "m"}])
        store = open_store(model=ScriptedModel([lambda request, remove=remove: (remove(), echo(request))[1], echo]))
        store.views.create("v", across_users=across_users)
        store.views.refresh("v")
        assert "SECRET" not in everything_in(store_url)
        store.views.delete("v")


def test_a_view_can_cover_one_session_and_refresh_one_group(store, ann):
    for text, kind, session in (("one", "semantic", "s1"), ("two", "episodic", "s1"), ("three", "semantic", "s2")):
        ann.remember(text, id=text, kind=kind, session_id=session)
    store.views.create("v", group_by=["kind"], session_id="s1")
    store.views.refresh("v", "ann", kind="semantic")
    assert (ann.view("v", kind="semantic").source_ids, ann.view("v", kind="episodic").status) == (["one"], "cold")
    with pytest.raises(InvalidInput, match="name"):
        store.views.update("v", name="w")


def test_a_result_across_users_is_never_stored_after_an_erasure(store, ann, open_store, store_url, monkeypatch):
    ann.remember("SECRET")
    store.views.create("all", across_users=True)
    checked, seen = building.all_exist, []

    def erase_just_after_the_check(*arguments):
        seen.append(everything_in(store_url).count("SECRET"))
        found = checked(*arguments)
        open_store().user("ann").erase()
        return found

    monkeypatch.setattr(building, "all_exist", erase_just_after_the_check)
    store.views.refresh("all")
    assert (seen, "SECRET" in everything_in(store_url)) == ([1, 0], False)
