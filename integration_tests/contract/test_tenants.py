"""A tenant's users, knowledge and conversations are apart from every other's, and go whole."""

import pytest

from integration_tests.contract.support import echo_model, everything_in, texts
from langchain_memtools import InvalidInput, limits

# Pairs of tenant and user that a careless way of joining the two would confuse.
LOOK_ALIKES = [
    (None, "ann"),
    ("acme", "ann"),
    ("acme", "\x01store"),
    ("globex", "ann"),
    ("a:b", "c"),
    ("a", "b:c"),
    (None, "\x01<acme\x01>ann"),
    ("acme\x01>ann", "x"),
    ("acme", "ann\x01>x"),
]


def within(store, tenant):
    return store if tenant is None else store.tenant(tenant)


def test_no_id_reaches_another_tenant(store):
    for number, (tenant, user) in enumerate(LOOK_ALIKES):
        scope = within(store, tenant).user(user)
        scope.remember(f"secret {number}", id="same")
        scope.session("s1").add_messages([f"secret {number}"])
    store.flush()
    for number, (tenant, user) in enumerate(LOOK_ALIKES):
        scope, own = within(store, tenant).user(user), [f"secret {number}"]
        assert (scope.tenant_id, scope.user_id, scope.sessions()[0].user_id) == (tenant, user, user)
        assert texts(scope.recall("secret")) == texts(scope.session("s1").transcript()) == own
        assert texts(scope.recall_messages("secret")) == own
        assert within(store, tenant).users() == sorted(one for other, one in LOOK_ALIKES if other == tenant)
    assert store.tenants() == sorted({tenant for tenant, _ in LOOK_ALIKES if tenant})


def test_the_longest_ids_fit_and_a_longer_tenant_is_named(store):
    def noise(length, start):  # which a database cannot compress
        return "".join(chr(33 + pow(start + n, 65537, 1_000_003) % 90) for n in range(length))

    tenant, (ann, bob, name) = store.tenant(noise(limits.TENANT_BYTES, 0)), (noise(800, n * 900) for n in (1, 2, 3))
    tenant.user(ann).remember("tea", id=bob, collection=name)
    tenant.user(ann).session(name).add_messages(["a guest"], author=bob)
    assert tenant.user(bob).export()["counts"]["group_messages"] == 1
    for wrong in ("", "x" * (limits.TENANT_BYTES + 1), None):
        with pytest.raises(InvalidInput, match="tenant_id"):
            store.tenant(wrong)


def test_a_tenant_is_exported_and_erased_whole(open_store, store_url):
    store = open_store(model=echo_model())
    store.views.create("all", across_users=True)
    for name in (None, "ACME", "GLOBEX"):
        place = within(store, name)
        place.shared.remember(f"{name} policy")
        place.user("ann").remember(f"{name} fact")
        place.user("ann").session("s1").add_messages([f"{name} visit"], author="bob")
        place.session("room").add_messages([f"{name} chat"], author="ann")
    store.views.refresh("all")
    assert [store.views.result("all", tenant_id=name).text.count(" fact") for name in (None, "ACME")] == [1, 1]
    assert "ACME fact" in store.views.result("all", tenant_id="ACME").text
    assert {(job.tenant_id, job.user_id) for job in store.jobs.list(tenant_id="ACME")} == {("ACME", "ann")}

    exported = store.tenant("ACME").export()
    assert [one["user_id"] for one in exported["users"]] == ["ann", "bob"]
    assert [exported["counts"][part] for part in ("memories", "messages", "group_messages")] == [2, 2, 2]
    assert "GLOBEX" not in str(exported) and "None fact" not in str(exported)

    counts = store.tenant("ACME").erase()
    assert (counts["users"], counts["memories"], counts["views"]) == (2, 2, 1)
    store.flush()
    assert "ACME" not in everything_in(store_url)
    assert store.tenants() == ["GLOBEX"]
    assert store.tenant("GLOBEX").export()["counts"] == exported["counts"]
    assert texts(store.session("room").transcript()) == ["None chat"]


def test_erasing_a_tenants_user_reaches_their_groups_and_its_views_only(open_store):
    store = open_store(model=echo_model())
    store.views.create("all", across_users=True)
    for name in ("acme", "globex"):
        store.tenant(name).user("ann").remember(f"{name} fact")
        store.tenant(name).user("bob").remember("tea")
        store.tenant(name).session("room").add_messages(["from ann"], author="ann")
    store.views.refresh("all", wait=False)
    store.flush()
    store.tenant("acme").user("ann").erase()
    assert [len(store.tenant(name).session("room").transcript()) for name in ("acme", "globex")] == [0, 1]
    assert [bool(store.views.result("all", tenant_id=name).text) for name in ("acme", "globex")] == [False, True]


@pytest.mark.parametrize("tenant", [None, "acme"])
def test_erasing_shared_knowledge_keeps_anonymous_and_group_conversations(store, store_url, clock, tenant):
    place = within(store, tenant)
    place.shared.remember("a policy")
    place.session("room").add_messages(["from ann"], author="ann")
    place.session("visitor", ttl=60).add_messages(["passing by"])
    assert place.shared.erase()["sessions"] == 0
    assert (place.shared.recall("policy"), len(place.shared.sessions())) == ([], 2)
    clock.advance(61)
    store.flush()
    assert "passing by" not in everything_in(store_url)
    assert place.shared.erase(conversations=True)["messages"] == 1
