"""Imports of what n8n and LangChain's own classes have written. The Python ones write here themselves."""

import json
import uuid

import psycopg
import pytest
import redis
from langchain_community.chat_message_histories import RedisChatMessageHistory, SQLChatMessageHistory
from langchain_community.vectorstores import PGVector as CommunityPGVector
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_postgres import Column, PGEngine, PGVector, PGVectorStore, PostgresChatMessageHistory
from typer.testing import CliRunner

from langchain_memtools import Conflict, InvalidInput, NotFound
from langchain_memtools.cli import app
from langchain_memtools.n8n import N8nVectorStore
from langchain_memtools.transfer import Owners, import_history, import_vectors
from testkit.embeddings import WordEmbeddings
from testkit.filled_store import open_store

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
ANN = Owners("ann")
TURN = [
    HumanMessage("2+2?"),
    AIMessage("", tool_calls=[{"name": "add", "args": {"a": 2}, "id": "c1"}]),
    ToolMessage("4", tool_call_id="c1", name="add"),
    AIMessage("4"),
]


@pytest.fixture
def db(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def store():
    with open_store() as store:
        yield store


def n8n_says(db, session, *rows):
    db.execute(
        "CREATE TABLE IF NOT EXISTS n8n_chat_histories (id serial PRIMARY KEY, session_id varchar(255), message jsonb)"
    )
    for kind, content in rows:
        row = json.dumps({"type": kind, "content": content, "additional_kwargs": {}, "response_metadata": {}})
        db.execute("INSERT INTO n8n_chat_histories (session_id, message) VALUES (%s, %s)", (session, row))


def texts(store, user, session):
    return [message.text for message in store.user(user).session(session).transcript()]


def alchemy(url):
    return "postgresql+psycopg://" + url.partition("://")[2]


def test_an_odd_row_is_reported_and_a_later_run_adds_only_what_is_new(db, postgres_url, url):
    n8n_says(db, "s", ("human", "ping"), ("ai", "a"), ("human", "ping"), ("user", "odd"), ("ai", "b"), ("human", "c"))
    with open_store(url) as store:
        assert import_history(store, postgres_url, ANN, dry_run=True).added["messages"] == 5
        assert store.users() == []
        (note,) = import_history(store, postgres_url, ANN).unreadable
        assert note.where == "Conversation 's', row 4 (id 4)"
        assert "'user'" in note.reason
        assert +import_history(store, postgres_url, ANN).added == {}

        chat = store.user("ann").session("s")
        chat.delete_message(chat.events()[1].id)
        n8n_says(db, "s", ("ai", "d"), ("human", "ping"))
        report = import_history(store, postgres_url, ANN)
        assert (+report.added, len(report.kept)) == ({"messages": 2}, 1)
        assert texts(store, "ann", "s") == ["ping", "ping", "b", "c", "d", "ping"]


def test_a_table_longer_than_a_page(db, postgres_url, store):
    n8n_says(db, "s", *[("ai" if number % 50 else "human", str(number)) for number in range(1100)])
    import_history(store, postgres_url, ANN)
    assert texts(store, "ann", "s") == [str(number) for number in range(1100)]


def test_the_user_comes_from_the_session_id_and_is_never_guessed(db, postgres_url, store):
    for session in ("ann:1__Memory", "bob:1__Memory", "stray", None):
        n8n_says(db, session, ("human", f"in {session}"))
    with pytest.raises(InvalidInput, match="whose conversations"):
        import_history(store, postgres_url, Owners())
    report = import_history(store, postgres_url, Owners(session_pattern=r"(?P<user>\w+):(?P<session>\d+)__Memory"))
    assert [note.where for note in report.unreadable] == ["Conversation 'stray' (1 rows)", "Conversation '' (1 rows)"]
    assert [texts(store, user, "1") for user in store.users()] == [["in ann:1__Memory"], ["in bob:1__Memory"]]


def test_langchain_postgres_history_keeps_its_times(db, postgres_url, store):
    session = str(uuid.uuid4())
    PostgresChatMessageHistory.create_tables(db, "ChatLog")
    PostgresChatMessageHistory("ChatLog", session, sync_connection=db).add_messages(TURN)
    db.execute("""UPDATE "ChatLog" SET created_at = '2024-03-01Z'""")
    with pytest.raises(NotFound, match="--table"):
        import_history(store, postgres_url, ANN)
    import_history(store, postgres_url, ANN, table="ChatLog")
    events = store.user("ann").session(session).events()
    assert [event.message for event in events] == TURN
    assert {str(event.at.date()) for event in events} == {"2024-03-01"}


def test_community_sql_history_in_a_sqlite_file(tmp_path, store):
    source = f"sqlite:///{tmp_path / 'old.db'}"
    SQLChatMessageHistory("s", connection=source).add_messages(TURN)
    import_history(store, source, Owners(shared=True))
    assert store.session("s").transcript() == TURN
    with pytest.raises(InvalidInput, match="no session column"):
        import_history(store, source, ANN, columns={"session": "chat"})


def test_redis_lists_of_n8n_and_langchain(redis_url, store):
    client = redis.Redis.from_url(redis_url)
    RedisChatMessageHistory("py", redis_url, ttl=3600).add_messages(TURN)
    client.set("not a list", "x")
    client.lpush("queue", "job 1")

    def say(*contents):
        client.lpush("n8n", *(json.dumps({"type": "human", "data": {"content": text}}) for text in contents))

    say("hi", "hi")
    assert [note.where for note in import_history(store, redis_url, ANN).unreadable] == ["Conversation 'queue', row 1"]
    assert store.user("ann").session("py").transcript() == TURN
    assert store.user("ann").session("py").info().expires_at is not None
    say("hi")
    import_history(store, redis_url, ANN)
    client.delete("n8n")
    say("anew", "hi")
    import_history(store, redis_url, ANN)
    assert texts(store, "ann", "n8n") == ["hi", "hi", "hi", "anew", "hi"]
    assert import_history(store, redis_url, Owners("bob"), key_prefix="message_store:").added["conversations"] == 1
    assert import_history(store, redis_url, Owners("cy"), key_prefix="*").added == {}


def _pgvector(url):
    return PGVector(WordEmbeddings(), connection=alchemy(url), collection_name="docs"), None, "docs"


def _community(url):
    return CommunityPGVector(alchemy(url), WordEmbeddings(), collection_name="docs", use_jsonb=True), None, "docs"


def _pgvector_store(url):
    engine = PGEngine.from_connection_string(alchemy(url))
    engine.init_vectorstore_table("Docs", 64, metadata_columns=[Column("user_id", "text")])
    return (
        PGVectorStore.create_sync(engine, WordEmbeddings(), "Docs", metadata_columns=["user_id"]),
        "Docs",
        "knowledge",
    )


def _n8n(url):
    return N8nVectorStore(url, WordEmbeddings(), collection="docs"), None, "docs"


def _n8n_tool(url):
    return N8nVectorStore(url, WordEmbeddings(), layout="tool", collection="docs"), None, "docs"


@pytest.mark.parametrize("make", [_pgvector, _community, _pgvector_store, _n8n, _n8n_tool])
def test_each_vector_table_keeps_ids_owners_and_vectors(make, postgres_url):
    source, table, collection = make(postgres_url)
    ids = sorted(str(uuid.uuid4()) for _ in range(3))
    tags = [{"user_id": "ann", "n": 1}, {"user_id": "bob"}, {"n": 3}]
    source.add_texts(["green tea", "black coffee", "water"], tags, ids=ids)
    embeddings, owners = WordEmbeddings(), Owners(metadata_key="user_id")
    with open_store(postgres_url, embeddings=embeddings) as store:
        assert import_vectors(store, postgres_url, owners, table=table, dry_run=True).added == {"memories": 2}
        assert store.users() == []
        embeddings.batches.clear()
        (note,) = import_vectors(store, postgres_url, owners, table=table).unreadable
        assert (note.reason, len(embeddings.texts)) == ("its metadata has no 'user_id', so it has no user", 1)
        (hit,) = store.user("ann").recall("green tea")
        assert (hit.memory.id, hit.memory.collection, hit.memory.metadata) == (ids[0], collection, tags[0])
        assert hit.similarity == pytest.approx(1)
        assert import_vectors(store, postgres_url, owners, table=table).unchanged == {"memories": 2}


def test_rows_of_other_users_are_not_given_to_one(postgres_url, store):
    _n8n(postgres_url)[0].add_texts(["mine", "his"], [{"user_id": "ann"}, {"user_id": "bob"}])
    (note,) = import_vectors(store, postgres_url, ANN).unreadable
    assert "--user-key user_id" in note.reason
    assert [memory.text for memory in store.user("ann").list()] == ["mine"]


def test_a_later_run_follows_the_source_but_not_over_changes_here(postgres_url, store):
    source, ann, ids = _n8n_tool(postgres_url)[0], store.user("ann"), ["follows", "edited", "forgotten"]
    source.add_texts(["apples", "pears", "plums"], ids=ids)
    import_vectors(store, postgres_url, ANN)
    ann.update("edited", "quinces", collection="docs")
    ann.forget("forgotten", "docs")
    for text in ("red apples", "apples"):
        source.add_texts([text, "ripe pears"], ids=ids[:2])
        report = import_vectors(store, postgres_url, ANN)
        assert (report.updated, len(report.kept)) == ({"memories": 1}, 2)
        assert {memory.id: memory.text for memory in ann.list()} == {"follows": text, "edited": "quinces"}
    import_vectors(store, postgres_url, ANN, overwrite=True)
    assert [memory.text for memory in ann.list()] == ["ripe pears", "apples", "plums"]


def test_each_bad_vector_row_is_reported(db, postgres_url, store):
    N8nVectorStore(postgres_url, WordEmbeddings()).add_texts([f"fact {number}" for number in range(600)])
    last = "ffffffff-ffff-ffff-ffff-fffffffffff"
    db.execute(
        f"INSERT INTO n8n_vectors VALUES ('{last}1', NULL, NULL, NULL), ('{last}2', 'a', '[1]', NULL), "
        f"('{last}3', 'b', NULL, '[1,2]'), ('{last}4', 'no vector', NULL, NULL)"
    )
    report = import_vectors(store, postgres_url, ANN)
    assert ([note.where[-1] for note in report.unreadable], report.added) == (["1", "2", "3"], {"memories": 601})


@pytest.mark.parametrize("other", [WordEmbeddings(model="other"), WordEmbeddings(32)])
def test_vectors_of_another_model_are_noticed(postgres_url, other):
    _n8n(postgres_url)[0].add_texts(["green tea at four"])
    with open_store(embeddings=other) as store:
        with pytest.raises(Conflict, match="--reembed"):
            import_vectors(store, postgres_url, ANN)
        import_vectors(store, postgres_url, ANN, reembed=True)
        assert store.user("ann").recall("green tea at four")[0].similarity == pytest.approx(1)


def test_the_command_finds_the_kind_of_table(db, postgres_url, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["import", postgres_url, "--url", str(tmp_path / "a.db"), *arguments])

    n8n_says(db, "s", ("human", "hi"), ("user", "odd"))
    assert (run().exit_code, run("--shared", "--dry-run").exit_code, list(tmp_path.iterdir())) == (2, 3, [])
    assert "Conversation 's', row 2 (id 2): its type is 'user'" in run("--user", "ann").stdout
    _n8n(postgres_url)[0].add_texts(["green tea"])
    assert "Choose one with --table" in run("--user", "ann").stderr
    assert "--embeddings" in run("--user", "ann", "--table", "n8n_vectors").stderr
    done = run("--user", "ann", "--table", "n8n_vectors", "--reembed", "--embeddings", "none", "--json")
    assert json.loads(done.stdout)["added"] == {"memories": 1}
