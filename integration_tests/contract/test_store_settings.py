"""A store as a whole: read-only use, the embedding model, a second back end, and the stored format."""

import pytest

from integration_tests.contract.support import Breakable, echo_model, everything_in, redis_at, run_sql, texts
from langchain_memtools import Conflict, InvalidInput, ReadOnly, Unavailable
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel


def test_a_read_only_store_reads_everything_and_changes_nothing(store, ann, open_store, store_url):
    ann.remember("old tea", "m")
    ann.update("m", "green tea")
    ann.session("s").add_messages(["hello"])
    store.views.create("v")
    store.flush()
    ann.session("queued").add_messages(["later"])
    before = everything_in(store_url)
    reader = open_store(read_only=True, model=ScriptedModel([]))
    user, chat = reader.user("ann"), reader.user("ann").session("s")
    for write, *arguments in [
        (user.remember, "new"),
        (user.remember_many, ["new"]),
        (user.update, "m", "new"),
        (user.restore, "m"),
        (user.move, "m", "other"),
        (user.forget, "m"),
        (user.update_similar, "unrelated", "new"),
        (user.forget_similar, "unrelated", 0.8, False),
        (user.erase,),
        (user.collections.create, "new"),
        (lambda: user.collections.update("knowledge", archive=True),),
        (user.collections.delete, "knowledge"),
        (chat.add_messages, ["new"]),
        (chat.delete_message, "seq-1"),
        (chat.delete,),
        (reader.views.create, "new"),
        (lambda: reader.views.update("v", kind="episodic"),),
        (reader.views.refresh, "v"),
        (reader.views.delete, "v"),
        (reader.jobs.retry,),
        (reader.reembed, WordEmbeddings(8)),
        (reader.setup,),
    ]:
        with pytest.raises(ReadOnly):
            write(*arguments)
    reader.flush()
    assert texts(user.recall("tea")) == texts(user.forget_similar("green tea")) == ["green tea"]
    assert texts(chat.context()) == texts(user.recall_messages("hello")) == ["hello"]
    assert (user.export(), user.view("v").status) == (ann.export(), "cold")
    assert everything_in(store_url) == before


def test_another_embedding_model_is_refused_with_the_remedy(open_store):
    open_store(embeddings=WordEmbeddings(8)).user("ann").remember("green tea")
    for other in (WordEmbeddings(12), WordEmbeddings(8, model="other"), WordEmbeddings(12, model=""), None):
        store = open_store(embeddings=other)
        for attempt in (store.user("ann").recall, store.user("bob").remember, lambda _, store=store: store.setup()):
            with pytest.raises(Conflict, match="reembed"):
                attempt("tea")
        assert texts(store.user("ann").list()) == ["green tea"]


@pytest.mark.parametrize("old", [WordEmbeddings(8), None], ids=["from another model", "from keywords"])
def test_reembed_keeps_everything_and_calls_no_chat_model(open_store, old):
    store, bystander = open_store(embeddings=old, model=ScriptedModel([])), open_store(embeddings=old).user("ann")
    ann = store.user("ann")
    ann.remember_many({"text": f"fact {n}", "id": n, "ttl": 10_000} for n in range(30))
    ann.update(7, "green tea")
    ann.session("s").add_messages(["my parrot"])
    store.shared.remember("opening hours")
    store.flush()
    before, new = (ann.export(), bystander.recall("tea"))[0], WordEmbeddings(12, model="new")
    assert store.reembed(new) == 31
    store.flush()
    for scope in (ann, open_store(embeddings=new).user("ann")):
        assert scope.export() == before
        assert scope.recall("green tea")[0].similarity == pytest.approx(1)
        assert texts(scope.recall_messages("parrot")) == ["my parrot"]
    assert any("my parrot" in text for text in new.texts)
    with pytest.raises(Conflict, match="reembed"):
        bystander.remember("with the old model")


def test_reembed_resumes_where_it_was_cut_short(store, ann, open_store):
    ann.remember_many({"text": f"fact {n}", "id": n} for n in range(600))
    new = Breakable(12, model="new")
    new.calls_left = 0
    with pytest.raises(Unavailable):
        store.reembed(new)
    assert ann.recall("fact 1")
    new.calls_left = 2
    with pytest.raises(Unavailable, match="rate limit"):
        store.reembed(new)
    for attempt in (ann.recall, ann.remember, lambda text: ann.update(599, metadata={"a": text})):
        with pytest.raises(Conflict, match="reembed again"):
            attempt("fact")
    ann.forget(598)
    new.calls_left = 99
    resumed = open_store(embeddings=new)
    assert resumed.reembed(new) == 599 - 256
    for text in ("fact 0", "fact 599"):
        assert resumed.user("ann").recall(text)[0].similarity == pytest.approx(1)


def test_conversations_can_live_on_another_back_end(open_store, store_url, sqlite_url, redis_url):
    elsewhere = sqlite_url if store_url.startswith("redis") else redis_url
    store = open_store(sessions_url=elsewhere, model=echo_model(), extract=True)
    user = store.user("CARLA")
    user.session("s").add_messages(["I have a cat", ("ai", "REPLY")])
    store.session("group").add_messages(["hello"], author="CARLA")
    store.flush()
    assert ("REPLY" in everything_in(elsewhere), "REPLY" in everything_in(store_url)) == (True, False)
    assert texts(user.sources(user.list().items[0].id)[0].messages) == ["I have a cat"]
    assert (texts(user.recall_messages("cat", k=1)), store.users()) == (["I have a cat"], ["CARLA"])
    user.session("s").add_messages(["queued"])
    user.erase()
    assert "CARLA" not in everything_in(elsewhere) + everything_in(store_url)


def test_a_newer_format_is_refused_untouched(ann, open_store, store_url):
    ann.remember("tea")
    if store_url.startswith("redis"):
        with redis_at(store_url) as client:
            client.set("memtools:format", 99)
    else:
        run_sql(store_url, "UPDATE memtools_meta SET value = '99' WHERE name = 'format'")
    before, user = everything_in(store_url), open_store().user("ann")
    for attempt in (user.recall, user.remember, user.session("s").add_messages):
        with pytest.raises(Conflict, match=r"format version 99.*Upgrade"):
            attempt("tea")
    assert everything_in(store_url) == before


def test_a_closed_store_says_so(store, ann):
    ann.remember("tea")
    store.close()
    with pytest.raises(InvalidInput, match="closed"):
        ann.recall("tea")


def test_an_unknown_job_status_is_refused(store):
    with pytest.raises(InvalidInput, match="failed"):
        store.jobs.list("FAILED")
