import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import redis
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage, convert_to_messages

from langchain_memtools import create_memory_agent
from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.n8n import N8nChatHistory
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid

FOLDED = '[Used tools: Tool: Calculator, Input: {"input":"3+3"}, Result: [{"response":"6"}]] It is 6.'
EVERY_STYLE = [
    {"type": "human", "content": "2+2?", "additional_kwargs": {}, "response_metadata": {}},
    {"type": "ai", "content": "4", "tool_calls": [], "invalid_tool_calls": []},
    {"type": "human", "content": "3+3?"},
    {"type": "ai", "content": FOLDED},
    {"type": "human", "content": "4+4?"},
    {
        "type": "ai",
        "content": [],
        "tool_calls": [{"id": "c1", "name": "Calculator", "args": {"input": "4+4", "id": "c1"}, "type": "tool_call"}],
    },
    {"type": "tool", "content": '[{"response":"8"}]', "tool_call_id": "c1", "name": "Calculator"},
    {"type": "ai", "content": "It is 8."},
]


class PostgresNode:
    """Writes and reads as n8n's Postgres Chat Memory does."""

    def __init__(self, url, table="n8n_chat_histories"):
        self.url, self.table = url, table

    def write(self, session, rows):
        with psycopg.connect(self.url) as db:
            columns = "id serial PRIMARY KEY, session_id varchar(255) NOT NULL, message jsonb NOT NULL"
            db.execute(f"CREATE TABLE IF NOT EXISTS {self.table} ({columns})")
            for row in rows:
                db.execute(
                    f"INSERT INTO {self.table} (session_id, message) VALUES (%s, %s)", (session, json.dumps(row))
                )

    def read(self, session):
        with psycopg.connect(self.url) as db:
            found = db.execute(f"SELECT message FROM {self.table} WHERE session_id = %s ORDER BY id", (session,))
            return [row for (row,) in found]


class RedisNode:
    """Writes and reads as n8n's Redis Chat Memory does."""

    def __init__(self, url):
        self.url = url

    def write(self, session, rows):
        with redis.from_url(self.url) as client:
            for row in rows:
                data = {key: value for key, value in row.items() if key != "type"}
                client.lpush(session, json.dumps({"type": row["type"], "data": data}))

    def read(self, session):
        with redis.from_url(self.url) as client:
            rows = map(json.loads, reversed(client.lrange(session, 0, -1)))
            return [{"type": row["type"], **row["data"]} for row in rows]


@pytest.fixture(params=["postgres", "redis"])
def node(request):
    return {"postgres": PostgresNode, "redis": RedisNode}[request.param](
        request.getfixturevalue(f"{request.param}_url")
    )


def contents(messages):
    return [message.content for message in messages]


def test_a_conversation_in_every_style_continues_and_n8n_can_read_it(node):
    def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    node.write("s1", EVERY_STYLE)
    model = ScriptedModel([calls("add", a=5, b=5), "It is 10."])
    agent = create_memory_agent(model, [add], history=lambda session: N8nChatHistory(node.url, session))
    agent.invoke({"messages": "5+5?"}, {"configurable": {"session_id": "s1"}})

    sent = [message for message in model.requests[0] if message.type != "system"]
    assert_valid(sent)
    assert contents(sent) == ["2+2?", "4", "3+3?", FOLDED, "4+4?", "", '[{"response":"8"}]', "It is 8.", "5+5?"]
    rows = node.read("s1")
    assert rows[:8] == EVERY_STYLE
    assert [(row["type"], row["content"]) for row in rows[8:]] == [
        ("human", "5+5?"),
        ("ai", ""),
        ("tool", "10"),
        ("ai", "It is 10."),
    ]
    assert rows[10]["tool_call_id"] == rows[9]["tool_calls"][0]["id"]


def test_an_odd_row_is_reported_and_kept_and_the_conversation_goes_on(node, caplog):
    node.write("s1", [{"type": "user" if n == 4 else "human", "content": f"m{n}"} for n in range(1, 7)])
    history = N8nChatHistory(node.url, "s1")
    assert contents(history.newest(3)) == ["m3", "m5", "m6"]
    history.add_message(AIMessage("m7"))

    assert contents(history.messages) == ["m1", "m2", "m3", "m5", "m6", "m7"]
    assert [row.position for row in history.unreadable] == [4]
    assert caplog.text.count("row 4") == 1
    assert node.read("s1")[3] == {"type": "user", "content": "m4"}


async def test_newest_and_clear_keep_to_one_conversation(node):
    history, other = N8nChatHistory(node.url, 42), N8nChatHistory(node.url, "4%")
    assert history.messages == history.newest(3) == []
    history.clear()
    await history.aadd_messages([HumanMessage(f"m{n}") for n in range(5)])
    other.add_user_message("mine")

    assert contents(await history.anewest(2)) == ["m3", "m4"]
    assert history.newest(0) == []
    assert len(history.newest(99)) == len(node.read("42")) == 5
    await history.aclear()
    assert await history.aget_messages() == []
    assert contents(other.messages) == ["mine"]


def test_the_node_name_becomes_a_suffix(node):
    for name, suffix in {"Chat  Memory (é)": "Chat__Memory____", "M 😀": "M___"}.items():
        N8nChatHistory(node.url, "abc", node_name=name).add_user_message("hi")
        assert len(node.read(f"abc__{suffix}")) == 1


def as_n8n_reads(rows):
    return convert_to_messages(
        [{key: row[key] for key in row if key in ("type", "content", "tool_calls", "tool_call_id")} for row in rows]
    )


def test_whatever_is_added_n8n_can_send_it_and_it_reads_back_unchanged(node):
    call, lost = calls("add", a=1), calls("add", a=2)
    both = AIMessage("", tool_calls=[*call.tool_calls, *lost.tool_calls])
    result = ToolMessage("1", tool_call_id=call.tool_calls[0]["id"])
    reasoned = AIMessage([{"type": "reasoning", "id": "rs_1", "summary": []}, {"type": "text", "text": "Hm."}])
    malformed = AIMessage(
        "", invalid_tool_calls=[{"id": result.tool_call_id, "name": "add", "args": "{", "error": None}]
    )
    batches = [[HumanMessage("hi"), call], [result], [both, result], [malformed, result], [reasoned, AIMessage("")]]
    history = N8nChatHistory(node.url, "s1")
    for batch in batches:
        history.add_messages(batch)
        assert_valid([*as_n8n_reads(node.read("s1")), HumanMessage("And?")])
    assert all(row["content"] and isinstance(row["content"], str) for row in node.read("s1"))
    assert history.messages == [message for batch in batches for message in batch]


def test_a_failed_turn_leaves_nothing_or_something_that_n8n_can_send(node):
    def crm() -> str:
        """Fails."""
        raise ConnectionError("down")

    node.write("s1", [])
    model = ScriptedModel([RuntimeError("down"), calls("crm")])
    agent = create_memory_agent(model, [crm], history=lambda session: N8nChatHistory(node.url, session))
    with pytest.raises(RuntimeError):
        agent.invoke({"messages": "One"}, {"configurable": {"session_id": "s1"}})
    assert node.read("s1") == []
    with pytest.raises(ConnectionError):
        agent.invoke({"messages": "Two"}, {"configurable": {"session_id": "s1"}})
    assert_valid([*as_n8n_reads(node.read("s1")), HumanMessage("And?")])


def test_nul_and_half_an_emoji_read_back_unchanged(node):
    messages = [HumanMessage("col1\x00col2"), ToolMessage("ok \ud83d", tool_call_id="c1", artifact={"k\x00": 1})]
    N8nChatHistory(node.url, "s1").add_messages(messages)
    assert N8nChatHistory(node.url, "s1").messages == messages


def test_a_batch_with_a_bad_message_saves_nothing(node):
    history = N8nChatHistory(node.url, "s1")
    with pytest.raises(InvalidInput):
        history.add_messages([HumanMessage("hi"), RemoveMessage("m1")])
    assert history.messages == []


def test_batches_written_at_once_stay_whole(node):
    def write(writer):
        N8nChatHistory(node.url, "s1").add_messages([HumanMessage(f"{writer}-{n}") for n in range(300)])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    stored = contents(N8nChatHistory(node.url, "s1").messages)
    writers = [text.partition("-")[0] for text in stored[::300]]
    assert sorted(writers) == list("01234567")
    assert stored == [f"{writer}-{n}" for writer in writers for n in range(300)]


def test_a_table_name_is_folded_as_n8n_folds_it(postgres_url):
    with psycopg.connect(postgres_url) as db:
        db.execute("CREATE SCHEMA app")
    PostgresNode(postgres_url, "App.ChatLog").write("s1", EVERY_STYLE[:1])
    assert contents(N8nChatHistory(postgres_url, "s1", table="App.ChatLog").messages) == ["2+2?"]


def test_a_table_name_stays_a_name(postgres_url):
    history = N8nChatHistory(postgres_url, "s1", table='log"; --')
    history.add_user_message("hi")
    assert PostgresNode(postgres_url, '"log""; --"').read("s1")[0]["content"] == "hi"


def test_writes_renew_the_expiry_and_reads_do_not(redis_url):
    history = N8nChatHistory(redis_url, "s1", ttl=600)
    with redis.from_url(redis_url) as client:
        history.add_user_message("hi")
        client.expire("s1", 100)
        assert history.messages
        assert client.ttl("s1") <= 100
        history.add_ai_message("hello")
        assert client.ttl("s1") > 100
        N8nChatHistory(redis_url, "s2", ttl=0).add_user_message("hi")
        assert client.ttl("s2") == -1


def test_another_programs_redis_key_is_left_alone(redis_url):
    history = N8nChatHistory(redis_url, "settings", ttl=1)
    with redis.from_url(redis_url) as client:
        client.set("settings", "precious")
        for attempt in (history.clear, lambda: history.add_user_message("hi")):
            with pytest.raises(Unavailable, match="WRONGTYPE"):
                attempt()
        assert (client.get("settings"), client.ttl("settings")) == (b"precious", -1)


def test_a_restarted_server_is_used_again(own_postgres):
    history = N8nChatHistory(own_postgres.url, "s1")
    history.add_user_message("before")
    own_postgres.restart()
    history.add_user_message("after")
    assert contents(history.messages) == ["before", "after"]


def test_bad_settings_are_refused(postgres_url):
    for url, session, settings, cause in [
        ("chat.db", "s1", {}, "Postgres or Redis"),
        (postgres_url, "", {}, "session_id"),
        (postgres_url, "s" * 256, {}, "255"),
        (postgres_url, "s1", {"ttl": 60}, "ttl"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            N8nChatHistory(url, session, **settings)
