"""Encryption at rest: nothing readable is stored, and nothing that a program sees changes."""

import secrets
from pathlib import Path

import numpy as np
import pytest
from langchain_core.messages import AIMessage, HumanMessage

from integration_tests.contract.support import NO_THREAD, everything_in, ids, redis_at, redis_value, run_sql, texts
from integration_tests.formats.released import load_format
from langchain_memtools import Conflict, InvalidInput, ReadOnly, Summary, Window
from langchain_memtools.search.terms import query_terms, terms
from langchain_memtools.storage import spaces
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import WordEmbeddings
from testkit.filled_store import everything, filled_store, open_store

OLD, NEW, OTHER = (secrets.token_urlsafe(32) for _ in range(3))
# One or more from each kind of thing that `fill` stores.
WORDS = [
    *("Room B2", "Room C4", "Parking", "Archived", "office", "floor", "handbook", "green tea", "Noted", "stock"),
    *("was here", "short summary", "Describe the user", "dark", "Holiday", "lisbon", "abandoned", "quoted by an error"),
]


def _failing(*arguments):
    raise RuntimeError("quoted by an error")


def fill(url, **options):
    with filled_store(url, **options) as store:
        chat = store.user("ann").session("s3")
        chat.add_messages([HumanMessage("abandoned", id="first"), AIMessage("Sure")], extract=False)
        chat.rewind("first")
        chat.update(title="Holiday", metadata={"city": "lisbon"})
        store.flush()
    with open_store(url, extract=_failing, jobs=NO_THREAD, **options) as store:
        store.user("cy").session("s").add_messages([HumanMessage("I live in a tall house"), AIMessage("Nice")])
        store.flush()


def seen(url, **options):
    with open_store(url, read_only=True, **options) as store:
        return everything(store), [job.error for job in store.jobs.list("failed")]


def stored_bytes(url):
    if url.startswith("sqlite"):
        path = Path(url.removeprefix("sqlite:///"))
        return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    if url.startswith("postgres"):
        samples = run_sql(url, "SELECT s::text FROM pg_stats s WHERE schemaname = 'public'")
        blobs = run_sql(url, "SELECT terms FROM memtools_records")
        return b"".join([everything_in(url).encode(), repr(samples).encode(), *(blob for (blob,) in blobs)])
    with redis_at(url) as client:
        values = [redis_value(client, key) for key in client.scan_iter(count=1000)]
    blobs = [blob for value in values if isinstance(value, dict) for blob in value.values()]
    return b"".join([everything_in(url).encode(), *blobs])


def readable(url):
    stored = stored_bytes(url)
    return [word for word in WORDS if word.encode() in stored] + ["terms"] * (terms("office opens") in stored)


def test_no_word_is_stored_and_all_of_them_are_read(any_url):
    with open_store(any_url, encryption_key=NEW) as bystander:  # keeps SQLite's log from being removed
        bystander.users()
        fill(any_url, encryption_key=NEW)
        assert readable(any_url) == []
    shown = repr(seen(any_url, encryption_key=NEW))
    assert [word for word in WORDS if word not in shown] == []


@pytest.mark.parametrize("server", ["postgres", "redis"])
def test_no_word_reaches_a_servers_files(request, server):
    server = request.getfixturevalue(f"own_{server}")
    phrases = [word.encode() for word in WORDS if " " in word]  # single words occur in Postgres's own catalog

    def found():
        files = [path.read_bytes() for path in server.directory.rglob("*") if path.is_file()]
        return {phrase for phrase in phrases if any(phrase in file for file in files)}

    fill(server.url, encryption_key=NEW)
    assert found() == set()
    with open_store(server.url, encryption_key=NEW) as store:
        store.user("ann").remember("Ids stay visible", id="Room B2")
    assert found() == {b"Room B2"}


def test_search_and_filters_work(url):
    with open_store(url, encryption_key=NEW) as store:
        ann = store.user("ann")
        ann.remember("Locker code K-4", id="locker", metadata={"floor": 2})
        ann.remember("Drinks green tea daily", id="tea", metadata={"floor": 3})
        ann.session("s").add_messages([HumanMessage("My boat is called Seagull")])
        store.flush()
        first = ann.recall("K4 locker")  # on Postgres, the database answers a user's first search
        assert [(hit.memory.id, pytest.approx(hit.score, abs=1e-5)) for hit in first] == [
            (hit.memory.id, hit.score) for hit in ann.recall("K4 locker")
        ]
        assert ids(first)[0] == "locker"
        assert ids(ann.recall("drinking", mode="keyword")) == ["tea"]
        assert ids(ann.list(filter={"floor": {"$gt": 2}})) == ["tea"]
        assert texts(ann.recall_messages("seagull")) == ["My boat is called Seagull"]


def test_postgres_surveys_the_same_terms_with_a_key(postgres_url):
    def survey(store):
        query = np.array(WordEmbeddings().embed_query("boat"), np.float32)
        found = runtime_of(store).main.vectors.survey("ann", spaces.MESSAGE, None, query, query_terms("boat seagull"))
        return [part[found.revs.argsort()].tolist() for part in found._replace(distances=found.distances.round(5))]

    with open_store(postgres_url) as store:
        store.user("ann").session("s").add_messages(["My boat is called Seagull", "I sold the boat", "It rains"])
        store.flush()
        plain = survey(store)
    with open_store(postgres_url, encryption_key=NEW) as store:
        store.encrypt()
        assert survey(store) == plain and plain[2] == [[True, True], [True, False], [False, False]]


def test_saving_the_same_turn_again_is_not_a_change(url):
    with open_store(url, encryption_key=NEW) as store:
        chat = store.user("ann").session("s")
        for _ in range(2):
            chat.add_messages([HumanMessage("hello", id="1")], key="turn")
        assert [row.revised for row in runtime_of(store).sessions.read("ann", "s", None, 9)[1]] == [0]


def test_a_store_that_is_given_a_key_encrypts_what_it_holds(any_url):
    fill(any_url)
    before = seen(any_url)
    assert readable(any_url) == [*WORDS, "terms"]
    if any_url.startswith("postgres"):
        run_sql(any_url, "ANALYZE")
    with open_store(any_url, encryption_key=NEW) as store:
        store.flush()
        assert readable(any_url) == []
    assert seen(any_url, encryption_key=NEW) == before


def test_a_store_of_format_1_can_be_encrypted(url):
    load_format(url, 1)
    with open_store(url, embeddings=None, encryption_key=NEW) as store:
        assert '"content"' in everything_in(url)
        store.flush()
        assert not {"upgrade", "encrypt"} & {job.kind for job in store.jobs.list()} and store.encrypt() == 0
        assert '"content"' not in everything_in(url) and '"text"' not in everything_in(url)
        assert any(store.user(user).list() for user in store.users())


@pytest.mark.parametrize("before", [None, OLD], ids=["plain", "old-key"])
def test_encrypting_resumes_and_the_store_is_whole_meanwhile(url, before):
    fill(url, encryption_key=before)
    expected, batches = seen(url, encryption_key=before), []

    def stop_soon(count):
        batches.append(count)
        if len(batches) == 3:
            raise KeyboardInterrupt

    with open_store(url, encryption_key=[NEW, OLD]) as store, pytest.raises(KeyboardInterrupt):
        store.encrypt(stop_soon)
    assert seen(url, encryption_key=[NEW, OLD]) == expected
    if before:
        with pytest.raises(Conflict, match="Wrong encryption_key"):
            seen(url, encryption_key=NEW)
    with open_store(url, encryption_key=[NEW, OLD]) as store:
        assert store.encrypt() > 0
        assert store.encrypt() == 0
    assert seen(url, encryption_key=NEW) == expected and readable(url) == []
    with pytest.raises(Conflict, match="Wrong encryption_key"):
        seen(url, encryption_key=OLD)


@pytest.mark.parametrize("before", [None, OLD], ids=["plain", "old-key"])
def test_what_is_not_yet_under_the_new_key_can_be_changed(url, before):
    fill(url, encryption_key=before)
    with open_store(url, encryption_key=[NEW, OLD]) as store:
        ann = store.user("ann")
        ann.session("s3").update(title="Work")
        assert [(one.title, one.metadata) for one in ann.sessions() if one.title] == [("Work", {"city": "lisbon"})]
        assert store.jobs.retry() == 1
        chat = ann.session("s1")
        chat.add_messages([HumanMessage("one more", id="more"), AIMessage("Yes")])
        chat.rewind("more")
        assert "A short summary." in repr(chat.context(Summary("unused", keep=Window(turns=1))))


def test_a_write_made_while_encrypting_is_kept(url, monkeypatch):
    with open_store(url) as store:
        store.user("ann").remember("first", id="fact")
        store.user("ann").session("s").add_messages([HumanMessage("first")], key="turn")
    with open_store(url, encryption_key=NEW) as store:
        ann, rewriter = store.user("ann"), runtime_of(store).main.rewriter

        def overtake(name, write):
            rewrite = getattr(rewriter, name)

            def late(user, *arguments):
                if user == "ann" and "first" in repr(arguments):
                    write()
                rewrite(user, *arguments)

            monkeypatch.setattr(rewriter, name, late)

        overtake("rewrite_records", lambda: ann.update("fact", "second"))
        overtake("rewrite_messages", lambda: ann.session("s").add_messages([HumanMessage("second")], key="turn"))
        store.encrypt()
        assert [ann.get("fact").text, *texts(ann.session("s").transcript())] == ["second", "second"]
        assert "first" not in everything_in(url)


def test_encrypting_keeps_a_conversations_expiry_on_redis(redis_url):
    with open_store(redis_url) as store:
        store.user("ann").session("s", ttl=3600).add_messages([HumanMessage("only one")])
    with open_store(redis_url, encryption_key=NEW) as store, redis_at(redis_url) as client:
        store.encrypt()
        assert [client.ttl(key) > 0 for key in client.scan_iter("*:messages")] == [True]


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    ("key", "error"), [(None, "no key was given"), (OTHER, "Wrong encryption_key")], ids=["no", "wrong"]
)
def test_a_wrong_or_missing_key_is_refused_before_anything_is_written(url, key, error, read_only):
    with open_store(url, encryption_key=NEW) as store:
        store.user("ann").session("s").add_messages([HumanMessage("hello")])
    before = everything_in(url)
    with open_store(url, encryption_key=key, read_only=read_only) as store:
        uses = [store.users, store.user("bob").list]
        uses += [] if read_only else [lambda: store.session("new").add_messages([HumanMessage("plain")])]
        for use in uses:
            with pytest.raises(Conflict, match=error):
                use()
    assert everything_in(url) == before


def test_a_process_left_running_without_the_key_is_told(url):
    with open_store(url) as stale, open_store(url, encryption_key=NEW) as store:
        stale.user("ann").remember("Likes tea")
        store.encrypt()
        with pytest.raises(Conflict, match="no key was given"):
            stale.user("ann").remember("Likes coffee")


def test_conversations_on_a_second_back_end_are_encrypted_too(sqlite_url, redis_url):
    fill(sqlite_url, sessions_url=redis_url)
    with open_store(sqlite_url, sessions_url=redis_url, encryption_key=NEW) as store:
        store.encrypt()
    assert readable(sqlite_url) == readable(redis_url) == []
    with pytest.raises(Conflict, match="no key was given"):
        seen(redis_url)


def test_a_ciphertext_is_refused_under_another_user(sqlite_url):
    with open_store(sqlite_url, encryption_key=NEW) as store:
        for user in ("ann", "bob"):
            store.user(user).remember(f"About {user}", id="fact")
            store.user(user).session("s").add_messages([HumanMessage(f"From {user}")])
    for table, kind in (("memtools_records", "space = 'memory'"), ("memtools_messages", "true")):
        anns = f"SELECT body FROM {table} WHERE user_id = 'ann' AND {kind}"
        run_sql(sqlite_url, f"UPDATE {table} SET body = ({anns}) WHERE user_id = 'bob' AND {kind}")
    with open_store(sqlite_url, encryption_key=NEW) as store:
        for read in (lambda: store.user("bob").get("fact"), store.user("bob").session("s").transcript):
            with pytest.raises(Conflict, match="copied from another place"):
                read()


def test_encrypt_needs_a_key_and_a_store_that_may_be_written(sqlite_url):
    with open_store(sqlite_url) as store, pytest.raises(InvalidInput, match="encryption_key="):
        store.encrypt()
    with open_store(sqlite_url, encryption_key=NEW, read_only=True) as store, pytest.raises(ReadOnly):
        store.encrypt()
