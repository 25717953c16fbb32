"""Ported programs on n8n's own tables and lists."""

import json
from unittest.mock import ANY

import psycopg
import pytest
import redis

from langchain_memtools.n8n import N8nVectorStore
from testkit.models import ScriptedModel, calls
from testkit.workflows import ITEM, agent, ask, export, load, node, use_tool

EMBEDDINGS = node("embeddingsOpenAi", "Embeddings", 1.2)


@pytest.fixture
def database(postgres_url, monkeypatch):
    monkeypatch.setenv("N8N_POSTGRES_URL", postgres_url)
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


def test_a_postgres_conversation_continues_in_its_table_under_its_suffix(database):
    database.execute("CREATE TABLE chatlog (id serial PRIMARY KEY, session_id varchar(255), message jsonb)")
    for type, content in [("human", "Too old"), ("ai", "Yes"), ("human", "I am Ann"), ("ai", "Hi Ann")]:
        row = json.dumps({"type": type, "content": content, "additional_kwargs": {}, "response_metadata": {}})
        database.execute("INSERT INTO chatlog (session_id, message) VALUES ('s1__Chat_Memory', %s)", [row])
    memory = node("memoryPostgresChat", "Chat Memory", 1.4, tableName="ChatLog", contextWindowLength=1)
    assert ask(load(export(agent(memory)))) == ["I am Ann", "Hi Ann", "Hello"]
    new = database.execute(
        "SELECT session_id, message->>'type', message->>'content' FROM chatlog WHERE id > 4 ORDER BY id"
    )
    assert new.fetchall() == [("s1__Chat_Memory", "human", "Hello"), ("s1__Chat_Memory", "ai", "Noted.")]


def test_a_redis_conversation_continues_under_its_key_and_expires(redis_url, monkeypatch):
    monkeypatch.setenv("N8N_REDIS_URL", redis_url)
    key = {"sessionIdType": "customKey", "sessionKey": "=chat_{{ $json.user }}"}
    program = load(export(agent(node("memoryRedisChat", "Memory", 1.6, sessionTTL=7200, **key))))
    with redis.from_url(redis_url) as client:
        for type, content in [("human", "I am Ann"), ("ai", "Hi Ann")]:
            client.lpush("chat_7", json.dumps({"type": type, "data": {"content": content}}))
        assert ask(program, {**ITEM, "user": 7}) == ["I am Ann", "Hi Ann", "Hello"]
        assert json.loads(client.lindex("chat_7", 0))["data"]["content"] == "Noted."
        assert 0 < client.ttl("chat_7") <= 7200


def test_a_sub_agent_keeps_its_own_table_under_the_same_session_id(database):
    notes = node("memoryPostgresChat", "Notes", 1.3, tableName="notes")
    writer = node("agentTool", "Writer", 2.2, node("lmChatOpenAi", "Writer model"), notes)
    program = load(export(agent(node("memoryPostgresChat", "Memory", 1.3), writer)))
    program.run(ITEM, model=ScriptedModel([calls("Writer", input="A poem"), "Roses.", "Here it is."]))
    for table, expected in {"notes": ["A poem", "Roses."], "n8n_chat_histories": ["Hello", "Here it is."]}.items():
        rows = database.execute(f"SELECT message->>'content' FROM {table} WHERE session_id = 's1' ORDER BY id")
        assert [content for (content,) in rows] == expected


@pytest.fixture
def documents(database, postgres_url, openai_server):
    settings = {"table": "docs", "collection": "faq", "columns": {"content": "body"}}
    texts = ["we open at nine", "we open at ten", "parking is free"]
    shops = [{"shop": shop} for shop in ("north", "south", "south")]
    N8nVectorStore(postgres_url, openai_server.embeddings(), **settings).add_texts(texts, shops)
    options = {
        "metadata": {"metadataValues": [{"name": "shop", "value": "={{ $json.shop }}"}]},
        "collection": {"values": {"useCollection": True, "collectionName": "faq"}},
        "columnNames": {"values": {"contentColumnName": "body"}},
    }
    return {"tableName": "docs", "options": options}


def test_a_vector_store_tool_searches_its_table(documents):
    tool = node("vectorStorePGVector", "Docs", 1.3, EMBEDDINGS, mode="retrieve-as-tool", topK=1, **documents)
    program = load(export(agent(tool)))
    [found] = json.loads(use_tool(program, "Docs", {"input": "we open at nine"}, {**ITEM, "shop": "south"}))
    assert json.loads(found["text"]) == {"pageContent": "we open at ten", "metadata": {"shop": "south"}, "id": ANY}
    assert use_tool(program, "Docs", {"input": "we open at nine"}) == "[]"


@pytest.mark.parametrize("typed", ["2024", "={{ 2024 }}"])
def test_a_filter_is_compared_as_text(typed, database, postgres_url, openai_server):
    years = [{"year": year} for year in (2024, "2024", 2023)]
    N8nVectorStore(postgres_url, openai_server.embeddings()).add_texts(["open", "open late", "shut"], years)
    options = {"metadata": {"metadataValues": [{"name": "year", "value": typed}]}}
    program = load(export(agent(node("vectorStorePGVector", "Docs", 1.3, EMBEDDINGS, options=options))))
    found = json.loads(use_tool(program, "Docs", {"input": "open"}))
    assert [json.loads(each["text"])["pageContent"] for each in found] == ["open", "open late"]


def test_the_question_answer_tool_has_a_model_read_the_documents(documents):
    vectors = node("vectorStorePGVector", "Docs", 1.3, EMBEDDINGS, via="ai_vectorStore", **documents)
    tool = node("toolVectorStore", "Ask", 1.1, vectors, node("lmChatOpenAi", "Reader"))
    model = ScriptedModel([calls("Ask", input="When do you open?"), "At nine.", "Nine o'clock."])
    load(export(agent(tool))).run({**ITEM, "shop": "north"}, model=model)
    assert '["we open at nine"]' in model.requests[1][-1].text
    assert model.requests[2][-1].text == "At nine."


def test_the_pgvector_store_tool_uses_its_own_table(database, openai_server):
    tools = [node("pgVectorStoreTool", each, 1, EMBEDDINGS, operation=each) for each in ("remember", "recall")]
    program = load(export(agent(*tools)))
    use_tool(program, "remember_knowledge", {"content": "we open at nine", "id": "hours"})
    rows = database.execute("SELECT collection, external_id, content FROM embeddings").fetchall()
    assert rows == [("knowledge", "hours", "we open at nine")]
    assert "we open at nine" in use_tool(program, "recall_knowledge", {"query": "when do we open"})
