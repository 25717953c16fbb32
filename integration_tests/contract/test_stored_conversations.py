"""Conversations as stored: order, fidelity, expiry, events, deletion and search."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage

from integration_tests.contract.support import everything_in, ids, texts
from langchain_memtools import InvalidInput, MemoryStore, NotFound, Summary, Unavailable, Window
from langchain_memtools.store.internals import runtime_of
from testkit.models import ScriptedModel


def turns(count, start=0):
    return [m for n in range(start, start + count) for m in (HumanMessage(f"q{n}"), AIMessage(f"a{n}"))]


def summarised(chat, text):
    chat.add_messages(turns(30))
    assert chat.summarize(Summary(ScriptedModel(lambda _: text), keep=Window(turns=1))) == text


def test_order_is_that_of_saving_whatever_the_clock_says(ann, clock):
    chat = ann.session("s")
    for start in range(1, 201, 10):
        chat.add_messages([f"m{n}" for n in range(start, start + 10)])
    clock.advance(-3600)
    chat.add_messages(["m201"])
    chat.add_messages(["m202"], at=datetime(2999, 1, 1))
    chat.add_messages(["m203"], at="1969-07-20T20:17:00Z")
    assert texts(chat.transcript()) == [f"m{n}" for n in range(1, 204)]


def test_every_field_of_a_message_survives(ann, open_store):
    calls = [{"name": "stock", "args": {"sku": "K-4", "n": 2**70}, "id": id} for id in "abc"]
    messages = [
        SystemMessage("rules"),
        HumanMessage([{"type": "image", "base64": "AAEC", "mime_type": "image/png"}, {"type": "text", "text": ""}]),
        AIMessage(
            [{"type": "thinking", "thinking": "hm", "signature": "c2ln"}],
            id="reply",
            tool_calls=calls,
            invalid_tool_calls=[{"name": "stock", "args": "{", "id": "d", "error": "cut off"}],
            additional_kwargs={"signature": b"\x00\xff"},
            response_metadata={"model_name": "m"},
            usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3},
        ),
        ToolMessage("none left", tool_call_id="a", name="stock", status="error", artifact={"rows": [1, None]}),
        ToolMessage("", tool_call_id="b", artifact=[Document("page", metadata={"n": (1, 2)}), Decimal("1.10")]),
        ToolMessage([], tool_call_id="c", artifact=0),
        ChatMessage("aside", role="critic"),
    ]
    ann.session("s").add_messages(messages)
    assert open_store().user("ann").session("s").transcript() == messages


def test_any_character_survives_in_text_and_ids(store):
    for odd in ("col1\x00col2", "line\nbreak\r\u2028", "\\u0000 \\x00 '\"$1 %s {0}", "\ud83d", "\x010000"):
        user = store.user(odd)
        call = AIMessage("", tool_calls=[{"name": "t", "args": {odd: odd}, "id": odd}])
        messages = [HumanMessage(odd, id=odd), call, ToolMessage(odd, tool_call_id=odd)]
        user.session(odd).add_messages(messages, author=odd + "!")
        user.session(odd).add_messages(["next"])
        store.flush()
        assert user.session(odd).transcript() == [*messages, HumanMessage("next")]
        assert user.session(odd).context()[0].text == odd.replace("\ud83d", "\ufffd")  # no model takes half an emoji
        assert (ids(user.sessions()), user.session(odd).events()[0].author) == ([odd], odd + "!")
    assert store.jobs.list() == []


def test_a_conversation_is_keyed_by_user_and_session(store):
    chats = [store.session("a:b"), store.user("a").session("b"), store.user("a").session("b:messages")]
    chats += [store.user("a:b").session("b"), store.user("b").session("b")]
    for number, chat in enumerate(chats):
        chat.add_messages([str(number)])
    chats[1].delete()
    assert [texts(chat.transcript()) for chat in chats] == [["0"], [], ["2"], ["3"], ["4"]]


def test_a_repeated_save_is_stored_once_and_a_repeated_text_twice(ann):
    chat = ann.session("s")
    for _ in range(2):
        chat.add_messages([HumanMessage("with id", id="1")])
        chat.add_messages(["with key"], key="request-7")
        chat.add_messages(["ping"])
    assert texts(chat.transcript()) == ["with id", "with key", "ping", "ping"]
    with pytest.raises(InvalidInput, match="Not a message"):
        chat.add_messages(["fine", 42])
    assert len(chat.transcript()) == 4


def test_a_conversation_of_fifty_thousand_messages_gives_its_last_turns(url):
    with MemoryStore(url, index_messages=False) as store:
        store.session("s").add_messages([(m.type, m.content) for m in turns(25_000)])
        assert store.session("s").context(Window(turns=3)) == turns(3, 24_997)


def test_a_window_reads_no_more_rows_of_a_long_conversation(store, ann, monkeypatch):
    sessions, fetched = runtime_of(store).sessions, []
    read = sessions.read

    def counting(*arguments):
        state, rows = read(*arguments)
        fetched.append(len(rows))
        return state, rows

    monkeypatch.setattr(sessions, "read", counting)
    costs = []
    for batches, size in [(1, 100), (1, 1500), (3, 500), (50, 2)]:
        chat = ann.session(f"{batches} of {size}")
        for batch in range(batches):
            chat.add_messages(turns(size, batch * size))
        fetched.clear()
        assert chat.context(Window(turns=3)) == turns(3, batches * size - 3)
        costs.append(sum(fetched))
    assert max(costs) == min(costs) < 100


def test_a_conversation_expires_whole_after_its_last_write(open_store, clock, store_url):
    store = open_store(session_ttl=200)
    ann = store.user("ann")
    chats = [
        ann.session("s"),
        store.session("group"),
        open_store().user("ann").session("t", ttl=timedelta(seconds=200)),
    ]
    for chat in chats:
        summarised(chat, "GIST")
    clock.advance(150)
    for chat in chats:
        chat.add_messages(["LATEST"])
    clock.advance(100)
    store.flush()
    assert [(len(chat.transcript()), chat.summary()) for chat in chats] == [(61, "GIST")] * 3
    assert texts(ann.recall_messages("LATEST", k=1)) == ["LATEST"]
    clock.advance(101)
    assert [(chat.transcript(), chat.summary(), chat.context()) for chat in chats] == [([], None, [])] * 3
    assert (ann.sessions(), ann.recall_messages("LATEST")) == ([], [])
    chats[0].add_messages(["anew"])
    store.flush()
    assert (texts(chats[0].transcript()), chats[0].summary()) == (["anew"], None)
    assert texts(ann.recall_messages("anew")) == ["anew"]
    assert not any(word in everything_in(store_url) for word in ("GIST", "LATEST"))


def test_a_conversation_begun_again_under_the_same_key_is_a_new_one(open_store, clock):
    store = open_store(embeddings=None)
    for text in ("apples", "pears"):
        store.user("ann").session("s", ttl=100).add_messages([text], key="first request")
        store.flush()
        assert texts(store.user("ann").recall_messages(text)) == [text]
        clock.advance(101)


def test_sessions_and_events_tell_who_and_when(store, ann, clock):
    said = datetime(2024, 3, 1, 12, tzinfo=UTC)
    ann.session("old").add_messages([HumanMessage("hi", id="m1")], at=said, author="bob")
    clock.advance(10)
    ann.session("new").add_messages(["hello"])
    assert [(info.id, info.user_id) for info in ann.sessions()] == [("new", "ann"), ("old", "ann")]
    clock.advance(10)
    ann.session("old").add_messages([AIMessage("yes")])
    info = ann.session("old").info()
    assert (ann.sessions()[0], info.updated_at - info.created_at) == (info, timedelta(seconds=20))
    first, second = ann.session("old").events()
    assert (first.id, first.author, first.at, second.author, second.at) == ("m1", "bob", said, None, info.updated_at)
    with pytest.raises(NotFound):
        store.session("old").info()


def test_deleting_a_message_reaches_the_summary_and_the_search(store, ann, store_url):
    chat = ann.session("s")
    chat.add_messages([HumanMessage("my pin is NARWHAL", id="pin"), ("ai", "noted AXOLOTL")])
    summarised(chat, "The pin is NARWHAL")
    store.flush()
    assert ids(ann.recall_messages("NARWHAL", k=1)) == ["pin"]
    chat.delete_message("pin")
    chat.delete_message(chat.events()[0].id)
    assert (chat.transcript(), chat.summary()) == (turns(30), None)
    assert "pin" not in ids(ann.recall_messages("NARWHAL"))
    assert not any(word in everything_in(store_url) for word in ("NARWHAL", "AXOLOTL"))
    with pytest.raises(NotFound):
        chat.delete_message("pin")


def test_deleting_a_conversation_leaves_no_trace_of_it(store, ann, store_url):
    for name in ("DOOMED", "kept"):
        ann.session(name).add_messages([f"talk of {name}"])
    store.flush()
    ann.session("DOOMED").delete()
    ann.session("never was").delete()
    assert texts(ann.recall_messages("talk")) == ["talk of kept"]
    store.flush()
    assert "DOOMED" not in everything_in(store_url)


@pytest.mark.parametrize("options", [{}, {"embeddings": None}], ids=["hybrid", "keyword"])
def test_past_messages_are_searched_for_their_user_only(open_store, options):
    store = open_store(**options)
    ann = store.user("ann")
    ann.session("pets").add_messages(["my parrot is called Kiwi", AIMessage("lovely")], at="2024-03-01")
    ann.session("work").add_messages([ToolMessage("sent", tool_call_id="a"), "the parrot report is late"])
    store.user("bob").session("pets").add_messages(["my parrot is called Bob"])
    store.flush()
    hit = ann.recall_messages("what is my parrot called")[0]
    assert (hit.message.text, hit.session_id, hit.at.year) == ("my parrot is called Kiwi", "pets", 2024)
    assert texts(ann.recall_messages("parrot", session_id="work")) == ["the parrot report is late"]
    assert not any("Bob" in text for text in texts(ann.recall_messages("Bob parrot", k=50)))
    by_length = ann.recall_messages("parrot called", k=1, rerank=lambda query, found: map(len, found))
    assert texts(by_length) == ["the parrot report is late"]


def test_messages_are_not_embedded_when_indexing_is_off(open_store):
    store = open_store(index_messages=False)
    store.user("ann").session("s").add_messages(["hello"])
    assert store.jobs.list() == []
    store.flush()
    assert store.user("ann").recall_messages("hello") == []


def test_the_same_message_objects_can_be_said_again(ann):
    said = [HumanMessage("ping"), AIMessage("pong")]
    for _ in range(2):
        ann.session("s").add_messages(said)
    assert ann.session("s").transcript() == said * 2


def test_a_save_whose_answer_was_lost_can_be_repeated(store, ann, monkeypatch):
    sessions, said = runtime_of(store).sessions, [HumanMessage("ping"), AIMessage("pong")]

    def unanswered(*args, append=sessions.append):
        append(*args)
        raise Unavailable("no answer")

    with monkeypatch.context() as patched, pytest.raises(Unavailable):
        patched.setattr(sessions, "append", unanswered)
        ann.session("s").add_messages(said)
    ann.session("s").add_messages(said)
    assert ann.session("s").transcript() == said


def test_a_time_that_could_not_be_read_back_is_refused(ann):
    for at in ("0001-01-01T00:00+05:00", "9999-12-31T23:00-05:00", datetime.max):
        with pytest.raises(InvalidInput):
            ann.session("s").add_messages(["hello"], at=at)
        with pytest.raises(InvalidInput):
            ann.remember_many([{"text": "hello", "created_at": at}])
    assert not any(ann.export()["counts"].values())
