"""A deep agent whose memory files and offloaded results last for each user, and which searches past conversations.

uv run --extra all --no-dev --with deepagents cookbook/deep_agent.py
"""

from _demo import call, chat_model, find
from deepagents import create_deep_agent
from deepagents.backends import StoreBackend

from langchain_memtools import MemoryMiddleware, MemoryStore, RecallMessagesTool
from langchain_memtools.graph import GraphStore


def sales_report() -> str:
    """Gives the whole sales report, which is long."""
    return "\n".join(f"Shop {number} sold {3 * number} bicycles this year." for number in range(4000))


def script(messages):
    last, said = messages[-1], messages[-1].text
    if last.name == "read_file":
        return find(r"(Shop 2000 sold \d+)", [last]) or "I have no such file."
    if last.name == "recall_messages":
        return find(r"user: (Our biggest rival.*)", [last]) or "You have not said."
    if last.type == "tool":
        return "Done."
    if said.startswith("From now on"):
        return call("write_file", file_path="/AGENTS.md", content="Sign off as: Captain")
    if said.startswith("Fetch"):
        return call("sales_report")
    if said.startswith("How did shop 2000"):
        return call(
            "read_file", file_path=find(r"(/large_tool_results/\w+)", messages) or "/none", offset=2000, limit=1
        )
    if said.startswith("Search"):
        return call("recall_messages", query="biggest rival")
    return f"Hello. {find(r'Sign off as: (.+)', messages[:1]) or ''}".strip()


with MemoryStore(":memory:", embeddings="local") as store:
    # Every file is kept in the scope of the run's user, whatever its namespace. Files are read by path, not embedded.
    files = GraphStore(store, user_of="run", fields=False)
    agent = create_deep_agent(
        chat_model(script),
        tools=[sales_report, RecallMessagesTool(store=store)],
        backend=StoreBackend(store=files, namespace=lambda runtime: ("files",)),
        memory=["/AGENTS.md"],
        middleware=[MemoryMiddleware(store)],
    )

    def say(user: str, session: str, *texts: str) -> None:
        for text in texts:
            result = agent.invoke({"messages": text}, {"configurable": {"user_id": user, "session_id": session}})
            print(f"{user} ({session}): {text}\n  assistant: {result['messages'][-1].text}")
        store.flush()  # messages are indexed in the background, and a real program does not wait for that

    say("ann", "monday", "From now on, sign off as Captain. Note that in /AGENTS.md.", "Our biggest rival is Velo.")
    say("ann", "report", "Fetch the sales report.", "How did shop 2000 do?")  # a new run, with no checkpointer
    for user in ("ann", "bob"):
        say(user, "friday", "Good morning.", "Search our chats: who is the rival?")
    print(f"Files erased with ann: {store.user('ann').erase()['graph_items']}")
