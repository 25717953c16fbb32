"""Deleting by meaning, safely: the agent can only preview, and the program deletes what the user has seen.

uv run --extra all --no-dev cookbook/safe_cleanup.py
"""

from _demo import call, chat_model

from langchain_memtools import Conflict, ForgetSimilarTool, MemoryStore, create_memory_agent

THRESHOLD = 0.5  # it depends on the embedding model, so look at a dry run first


def script(messages):
    if messages[-1].type == "tool":
        return messages[-1].text
    return call("forget_similar_knowledge", concept=messages[-1].text.partition("about ")[2])


with MemoryStore(":memory:", embeddings="local") as store:
    ann = store.user("ann")
    ann.remember_many(
        ["Project Apollo ships in March.", "Project Apollo has a budget of 40,000 euros.", "Ann's dentist is Dr Lee."]
    )

    # dry_run is on by default, and the model cannot turn it off.
    preview = ForgetSimilarTool(store=store, threshold=THRESHOLD)
    agent = create_memory_agent(chat_model(script), [preview], store=store)
    config = {"configurable": {"user_id": "ann", "session_id": "cleanup"}}
    messages = agent.invoke({"messages": "Forget everything about Project Apollo"}, config)["messages"]
    print(messages[-1].text)
    print(f"\nMemories after the dry run: {len(ann.list().items)}")

    try:
        ann.forget_similar("Project Apollo", THRESHOLD, dry_run=False, limit=1)
    except Conflict as error:
        print(f"With a cap of one: {error}")

    # Once the user agrees, delete by id. A second search might match something that they were not shown.
    shown = {entry["id"] for message in messages if message.name == preview.name for entry in message.artifact or ()}
    for id in sorted(shown):
        print(f"Deleted: {ann.forget(id).text}")
    print(f"Left: {[memory.text for memory in ann.list()]}")
