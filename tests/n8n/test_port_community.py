"""The PGVector Store Tool, the Alt AI Agent and Redis Agent Memory."""

import json

import pytest

from langchain_memtools import MemoryStore
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls
from testkit.workflows import ITEM, agent, ask, export, load, node, ruff_complaints, tools_of, use_tool

ANN, BOB = ({**ITEM, "user": name} for name in ("ann", "bob"))


@pytest.fixture
def store():
    with MemoryStore(":memory:", embeddings=WordEmbeddings()) as store:
        yield store


def test_the_pgvector_store_tool_becomes_the_five_tools(store):
    embeddings = node("embeddingsOpenAi", "Embeddings", 1.2)
    operations = {"remember": {}, "recall": {"topK": 1}, "forget": {}, "forgetSimilar": {"dryRun": False}, "lookup": {}}
    kind = "n8n-nodes-pgvector-advanced.pgVectorStoreTool"
    tools = [
        node(kind, op, 1, embeddings, operation=op, collection="my-faq", **more) for op, more in operations.items()
    ]
    program = load(export(agent(*tools)))
    assert ruff_complaints(program.ported.code) == ""
    assert program.ported.code.count("N8nVectorStore(") == 1
    names = ["remember", "recall", "forget", "forget_similar", "lookup"]
    assert list(tools_of(program, store)) == [f"{name}_my_faq" for name in names]
    for content in ("we open at nine", "we close at five"):
        use_tool(program, "remember_my_faq", {"content": content}, store=store)
    found = use_tool(program, "recall_my_faq", {"query": "we open at"}, store=store)
    assert "nine" in found and "five" not in found
    use_tool(program, "forget_similar_my_faq", {"concept": "we open at nine"}, store=store)
    assert [memory.text for memory in store.shared.list(collection="my-faq")] == ["we close at five"]


def test_the_alt_agent_keeps_its_tool_calls_as_text(store):
    inputs = node("lmChatOpenAi", "GPT"), node("memoryBufferWindow", "Memory", 1.3), node("toolCalculator", "Sums")
    program = load(export(node("@grigoreo-fox/n8n-nodes-alt-ai-agent.altAiAgent", "Alt", 1, *inputs)))
    model = ScriptedModel([calls("Sums", input="2+2"), "Four."])
    assert program.run({"input": "2+2?", "sessionId": "s1"}, model=model, store=store) == {"output": "Four."}
    remembered = 'tool call: Sums({"input":"2+2"}) => 4\n\nFour.'
    assert ask(program, store=store) == ["You are a helpful assistant.", "2+2?", remembered, "Hello"]


def memory_tool(operation, **parameters):
    return node("@redis/n8n-nodes-agent-memory.redisAgentMemoryTool", operation, 1, operation=operation, **parameters)


@pytest.fixture
def program():
    by_id = {"memoryId": "={{ $fromAI('id') }}"}
    fields = {"topics": "food, drink", "namespaceId": "tastes"}
    program = load(
        export(
            agent(
                node("redisAgentChatMemory", "Chat", 1, ownerId="={{ $json.user }}", recallLongTermMemories=True),
                memory_tool(
                    "create", text="={{ $fromAI('text') }}", ownerId="={{ $json.user }}", additionalFields=fields
                ),
                memory_tool("search", query="={{ $fromAI('query') }}", ownerId="={{ $fromAI('owner') }}"),
                memory_tool("update", updateFields={"text": "={{ $fromAI('text') }}"}, **by_id),
                memory_tool("move", namespaceId="old", **by_id),
                *(memory_tool(operation, **by_id) for operation in ("get", "getSources", "delete")),
                memory_tool("getAll"),
            )
        )
    )
    assert program.ported.report.todo == []
    assert ruff_complaints(program.ported.code) == ""
    return program


def test_agent_memory_tools_work_on_the_owners_memories(program, store):
    def use(name, **arguments):
        return json.loads(use_tool(program, name, arguments, ANN, store))

    made = use("create", text="likes green tea")
    assert (made["collection"], sorted(made["topics"])) == ("tastes", ["drink", "food"])
    assert "likes green tea" in "".join(ask(program, {**ANN, "sessionId": "s2", "chatInput": "green tea?"}, store))
    use("update", id=made["id"], text="likes black tea")
    use("move", id=made["id"])
    assert [(each["text"], each["collection"]) for each in use("search", query="tea")] == [("likes black tea", "old")]
    assert use("getAll") == [use("get", id=made["id"])]
    assert use("getSources", id=made["id"]) == []
    use("delete", id=made["id"])
    assert use("getAll") == []


def test_the_model_cannot_choose_the_owner(program, store):
    secret = store.user("ann").remember("likes green tea")
    assert "green" not in use_tool(program, "search", {"query": "tea", "owner": "ann"}, BOB, store)
    assert "No memory" in use_tool(program, "delete", {"id": secret.id}, BOB, store)
    assert "green" not in use_tool(program, "search", {"query": "tea"}, {**ITEM, "sessionId": "ann"}, store)
    assert "the model chooses whose memories" in str(program.ported.report)


def test_the_action_node_is_a_function_of_its_own(store):
    settings = {"resource": "session", "operation": "addEvent", "role": "ASSISTANT", "actorId": "={{ $json.user }}"}
    log = node("@redis/n8n-nodes-agent-memory.redisAgentMemory", "Log", 1, sessionId="s9", text="Sent.", **settings)
    load(export(agent(), log)).log(ANN, store)
    assert [(each.type, each.text) for each in store.user("ann").session("s9").transcript()] == [("ai", "Sent.")]
