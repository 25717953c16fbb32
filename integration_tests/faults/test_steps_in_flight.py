"""An agent goes on while Postgres commits its last step. Nothing that depends on that step may get ahead of it."""

import asyncio
import contextlib
import time

import psycopg
import pytest
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import tool

from integration_tests.contract.support import NO_THREAD
from langchain_memtools import MemoryStore, Unavailable, Window, create_memory_agent
from testkit.agents import ids, reserve, texts, types
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls
from testkit.process import wait_until

SLOW = "PERFORM pg_sleep(0.1)"
CUT_OFF_EVERY_OTHER_TIME = "IF nextval('tries') % 2 = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF"
TURN = ["human", "ai", "tool", "ai"]


@pytest.fixture
def store(postgres_url):
    with MemoryStore(postgres_url, jobs=NO_THREAD) as store:
        store.setup()
        yield store


@pytest.fixture
def outsider(postgres_url, store):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


def on_each_save(connection, action):
    connection.execute(
        "CREATE SEQUENCE tries; "
        f"CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; RETURN NEW; END $$; "
        "CREATE TRIGGER meddle BEFORE INSERT ON memtools_messages FOR EACH ROW EXECUTE FUNCTION meddle()"
    )


def committed(connection):
    return [kind for (kind,) in connection.execute("SELECT body::json->>'type' FROM memtools_messages ORDER BY seq")]


def booking(store, tools=(reserve,)):
    return create_memory_agent(ScriptedModel([calls("reserve", room="B2"), "Booked."]), tools, store=store)


def abandon_after_the_tool(store):
    stream = booking(store).stream({"messages": "Book B2"}, ids(), stream_mode="updates")
    next(update for update in stream if "tools" in update)
    stream.close()


@pytest.mark.parametrize("run", ["invoke", "ainvoke"])
@pytest.mark.parametrize("trouble", [SLOW, CUT_OFF_EVERY_OTHER_TIME])
def test_each_step_is_committed_once_before_the_model_a_tool_or_the_caller_goes_on(store, outsider, trouble, run):
    on_each_save(outsider, trouble)
    seen = []

    @tool
    def look() -> str:
        """Looks."""
        seen.append(committed(outsider))
        return "looked"

    def answer(messages):
        seen.append(committed(outsider))
        return "Done." if messages[-1].type == "tool" else calls("look")

    agent = create_memory_agent(ScriptedModel(answer), [look], store=store)
    result = getattr(agent, run)({"messages": "Go"}, ids())
    if run == "ainvoke":
        asyncio.run(result)
    assert [*seen, committed(outsider)] == [TURN[:1], TURN[:2], TURN[:3], TURN]


def test_a_guardrails_edit_is_committed_before_anything_goes_on(store, outsider):
    on_each_save(outsider, SLOW)
    seen = []

    def note_edits():
        seen.append(outsider.execute("SELECT count(*) FROM memtools_messages WHERE body LIKE '%edited%'").fetchone()[0])

    class Guardrail(AgentMiddleware):
        def before_model(self, state, runtime):
            return {"messages": [state["messages"][-1].model_copy(update={"content": "edited"})]}

        after_model = before_model

    @tool
    def look() -> str:
        """Looks."""
        return note_edits() or "looked"

    model = ScriptedModel(lambda messages: note_edits() or ("Done." if messages[-1].type == "tool" else calls("look")))
    create_memory_agent(model, [look], store=store, middleware=[Guardrail()]).invoke({"messages": "Go"}, ids())
    note_edits()
    assert seen == [1, 2, 3, 4]


def test_a_failure_that_another_caller_came_upon_still_stops_the_run(store, outsider, caplog):
    on_each_save(outsider, "IF strpos(NEW.body, 'tool_calls') > 0 THEN RAISE 'the disk is full'; END IF")
    stream = booking(store).stream({"messages": "Book B2"}, ids(), stream_mode="updates")
    next(update for update in stream if "model" in update)
    assert types(store.user("ann").session("s1").transcript()) == TURN[:1]
    assert "the disk is full" in caplog.text
    with pytest.raises(Unavailable, match="the disk is full"):
        next(stream)


@pytest.mark.parametrize(("refused", "kept", "ran"), [("Book B2", 0, 0), ("tool_calls", 1, 0), ("Booked.", 3, 1)])
def test_a_step_that_cannot_be_saved_stops_the_run(store, outsider, refused, kept, ran):
    on_each_save(outsider, f"IF strpos(NEW.body, '{refused}') > 0 THEN RAISE 'the disk is full'; END IF")
    rooms = []

    @tool
    def reserve(room: str) -> str:
        """Reserves a room."""
        rooms.append(room)
        return "reserved"

    with pytest.raises(Unavailable, match="the disk is full"):
        booking(store, [reserve]).invoke({"messages": "Book B2"}, ids())
    assert (committed(outsider), len(rooms)) == (TURN[:kept], ran)


@pytest.mark.parametrize("trouble", [SLOW, CUT_OFF_EVERY_OTHER_TIME])
@pytest.mark.parametrize("then", ["read", "delete", "erase", "close"])
def test_the_last_step_of_an_abandoned_run_comes_before_whatever_is_done_next(store, outsider, trouble, then):
    on_each_save(outsider, trouble)
    abandon_after_the_tool(store)
    if then == "read":
        assert types(store.user("ann").session("s1").transcript()) == TURN[:3]
    elif then == "delete":
        store.user("ann").session("s1").delete()
    elif then == "erase":
        assert store.user("ann").erase()["messages"] == 3
    store.close()
    assert committed(outsider) == ([] if then in ("delete", "erase") else TURN[:3])


def test_a_connection_that_was_dropped_while_a_tool_ran_is_not_trusted_with_its_result(store, outsider):
    @tool
    def reserve(room: str) -> str:
        """Reserves a room."""
        others = "datname = current_database() AND application_name = 'memtools'"
        outsider.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        return "reserved"

    stream = booking(store, [reserve]).stream({"messages": "Book B2"}, ids(), stream_mode="updates")
    next(update for update in stream if "tools" in update)
    assert committed(outsider) == TURN[:3]


def test_a_turn_on_an_expired_conversation_is_sent_none_of_it(postgres_url):
    with MemoryStore(postgres_url, session_ttl=0.2, jobs=NO_THREAD) as store:
        store.user("ann").session("s1").add_messages([("user", "old"), ("ai", "older")])
    time.sleep(0.25)
    model = ScriptedModel(["Hello."])
    with MemoryStore(postgres_url, jobs=NO_THREAD) as store:
        create_memory_agent(model, store=store, system_prompt="").invoke({"messages": "new"}, ids())
        assert texts(model.requests[0]) == ["new"]
        assert texts(store.user("ann").session("s1").transcript()) == ["new", "Hello."]


@pytest.mark.parametrize("window", [Window(turns=2), Window(messages=5), Window(turns=4, step=3), Window(tokens=150)])
def test_the_window_that_comes_back_with_a_save_is_the_one_that_a_read_gives(store, window):
    def sent_by(store):
        def answer(messages):
            since_the_question = types(messages)[::-1].index("human")
            return "Booked." if since_the_question > 10 else calls("reserve", room="B2")

        model = ScriptedModel(answer)
        agent = create_memory_agent(model, [reserve], store=store, strategy=window, recall=False)
        for number in range(7):
            agent.invoke({"messages": f"question {number}"}, ids())
        return [texts(request) for request in model.requests]

    with MemoryStore(":memory:", jobs=NO_THREAD) as reading:
        assert sent_by(store) == sent_by(reading)


def test_a_large_window_does_not_hold_up_the_commit_of_the_users_message(postgres_url, outsider):
    class Watching(WordEmbeddings):
        def embed_query(self, text):
            wait_until(lambda: len(committed(outsider)) == 3, "the commit, while the query is being embedded")
            return super().embed_query(text)

    model = ScriptedModel(["A cat."])
    with MemoryStore(postgres_url, Watching(), jobs=NO_THREAD) as store:
        store.user("ann").remember("Likes cats")
        store.user("ann").session("s1").add_messages([("user", "x" * 12_000_000), ("ai", "Seen.")])
        create_memory_agent(model, store=store).invoke({"messages": "Cats?"}, ids())
    assert "Seen." in texts(model.requests[0])
    assert "Likes cats" in model.requests[0][-2].text


def test_behind_a_pooler_a_step_is_committed_before_it_is_streamed(pgbouncer_url, outsider):
    on_each_save(outsider, SLOW)
    with MemoryStore(pgbouncer_url, jobs=NO_THREAD) as store:
        abandon_after_the_tool(store)
        assert committed(outsider) == TURN[:3]


@contextlib.contextmanager
def a_step_held_up(store, postgres_url):
    """Ann's run has stopped after the model's call, whose save waits for a lock."""
    with psycopg.connect(postgres_url) as holder:

        def answer(messages):
            holder.execute("SELECT * FROM memtools_sessions WHERE user_id = 'ann' FOR UPDATE")
            return calls("reserve", room="B2")

        agent = create_memory_agent(ScriptedModel(answer), [reserve], store=store)
        stream = agent.stream({"messages": "Book B2"}, ids(), stream_mode="updates")
        next(update for update in stream if "model" in update)
        stream.close()
        yield


def test_one_users_step_holds_up_no_other_user(store, postgres_url, caplog):
    with a_step_held_up(store, postgres_url):
        booking(store).invoke({"messages": "Book B2"}, ids("bob"))
        assert types(store.user("bob").session("s1").transcript()) == TURN
    assert "no answer" not in caplog.text  # as it would be, had Bob's run waited for her write
    assert types(store.user("ann").session("s1").transcript()) == TURN[:2]


def test_a_step_that_was_cut_off_is_not_saved_long_afterwards(store, outsider, postgres_url, caplog):
    with MemoryStore(postgres_url, timeout=0.5, jobs=NO_THREAD) as idle:
        with a_step_held_up(idle, postgres_url):
            waiting = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
            wait_until(lambda: outsider.execute(waiting).fetchall(), "the save to reach the lock")
            outsider.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM ({waiting}) AS waiting")
        store.user("ann").erase()
        time.sleep(0.5)
    assert committed(outsider) == []
    assert "was not saved" in caplog.text
