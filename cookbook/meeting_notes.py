"""A meeting-notes assistant. An id hint gives each note an id that the model can work out again without a search.

uv run --extra all --no-dev cookbook/meeting_notes.py
"""

import re

from _demo import call, chat_model, find

from langchain_memtools import MemoryStore, MemoryToolkit, create_memory_agent

PROMPT = "You keep meeting notes, one for each meeting. To correct a note, save it again under the same id."
ID_HINT = "Use <team>-<date> in lower case, such as sales-2026-01-31."


def script(messages):
    if messages[-1].type == "tool":
        return find(r"Content .*:\n(.+)", messages[-1:]) or messages[-1].text
    team, date, note = re.search(r"(\w+) meeting on ([\d-]+)[:?] ?(.*)", messages[-1].text).groups()
    id = f"{team}-{date}"
    return call("remember_meetings", id=id, content=note) if note else call("lookup_meetings", id=id)


with MemoryStore(":memory:", embeddings="local") as store:
    tools = MemoryToolkit(store=store, collection="meetings", id_hint=ID_HINT, auto_generate_id=False).get_tools()
    agent = create_memory_agent(
        chat_model(script), tools, store=store, system_prompt=PROMPT, memory_tools=False, recall=False
    )
    for session, text in enumerate(
        [
            "Notes of the design meeting on 2026-03-02: We launch in April.",
            "Notes of the design meeting on 2026-03-09: The logo stays blue.",
            "Correct the design meeting on 2026-03-02: We launch in May.",
            "What came of the design meeting on 2026-03-02?",
        ]
    ):
        # Each is a new conversation, and a team is a user like any other.
        result = agent.invoke({"messages": text}, {"configurable": {"user_id": "team-1", "session_id": session}})
        print(f"user: {text}\n  agent: {result['messages'][-1].text}")

    team = store.user("team-1")
    for note in team.list("meetings"):
        print(f"{note.id}: {note.text} Earlier: {[old.text for old in team.versions(note.id, 'meetings')]}")
