"""A research agent on Postgres. It keeps what it finds, and in a later conversation answers without searching again.

    DATABASE_URL=postgresql://localhost/app uv run --extra all --no-dev cookbook/research_agent.py

The database needs pgvector. The program erases its user's data at the end.
"""

import os
import sys
import uuid

from _demo import call, chat_model, find
from langchain_core.tools import tool

from langchain_memtools import MemoryStore, MemoryToolkit, Window, create_memory_agent

PROMPT = """You are a research assistant. Use your recalled findings if they answer the question. Otherwise search, \
then save each finding with remember_findings, with the report's name in the text. Always name the report."""
REPORTS = {
    "lab-12": "Our sodium-ion cells kept 91% of their capacity at minus 20 degrees.",
    "lab-15": "The new casing cut the pack's weight by 8%.",
}


@tool
def search_reports(keyword: str) -> str:
    """Search the lab's reports for one keyword."""
    print(f"  searching for {keyword!r}")
    return "\n".join(f"[{name}] {text}" for name, text in REPORTS.items() if keyword.lower() in text.lower()) or "None."


def script(messages):
    if messages[-1].name == "search_reports":
        return call("remember_findings", content=messages[-1].text)
    return find(r"(\[lab-\d+\] .+)", messages) or call("search_reports", keyword="sodium")


def main(url: str) -> None:
    with MemoryStore(url, embeddings="local") as store:
        agent = create_memory_agent(
            chat_model(script),
            [search_reports, *MemoryToolkit(store=store, collection="findings").get_tools()],
            store=store,
            system_prompt=PROMPT,
            memory_tools=False,
            strategy=Window(tokens=8000),
            max_iterations=6,
        )
        user = f"demo-{uuid.uuid4()}"
        for session, question in [
            ("monday", "How do our sodium-ion cells do in the cold?"),
            ("friday", "Will the batteries work in a freezing winter?"),
        ]:
            print(f"{session}: {question}")
            result = agent.invoke({"messages": question}, {"configurable": {"user_id": user, "session_id": session}})
            print(f"  agent ({result['stop_reason']}): {result['messages'][-1].text}")
        print(f"Findings erased: {store.user(user).erase()['memories']}")


if __name__ == "__main__":
    main(os.environ.get("DATABASE_URL") or sys.exit("Set DATABASE_URL to a Postgres URL."))
