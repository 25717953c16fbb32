"""A classic AgentExecutor that remembers what its tools returned, with a separate memory for each user.

    uv run --extra openai --no-dev cookbook/classic_executor.py

It needs no key. With OPENAI_API_KEY set, it uses a real model.
"""

import random
import tempfile
from pathlib import Path

from _demo import call, chat_model, find
from langchain_core.tools import tool

from langchain_memtools import ChatMessageHistory, MemoryStore, Window, create_agent_executor


@tool
def reserve(room: str) -> str:
    """Reserve a meeting room."""
    return f"Room {room} is reserved under ticket {random.randint(1000, 9999)}."


@tool
def check_projector() -> str:
    """Check whether the projector has been delivered."""
    return "Not yet. Check again."


def script(messages):
    question = next(message.text for message in reversed(messages) if message.type == "human")
    if "projector" in question:
        return call("check_projector")
    if messages[-1].type == "tool":
        return "Booked."
    if room := find(r"Reserve room (\w+)", messages[-1:]):
        return call("reserve", room=room)
    ticket = find(r"ticket (\d+)", messages)
    return f"Your ticket is {ticket}." if ticket else "I know of no ticket."


def main(store: MemoryStore) -> None:
    def memory(user_id: str, session_id: str) -> ChatMessageHistory:
        return ChatMessageHistory(store, session_id, user_id, strategy=Window(turns=10))

    executor = create_agent_executor(chat_model(script), [reserve, check_projector], memory, max_iterations=3)

    def ask(user: str, text: str) -> None:
        result = executor.invoke({"input": text}, {"configurable": {"user_id": user, "session_id": "monday"}})
        print(f"{user}: {text}\n  agent: {result['output']} (stop_reason: {result['stop_reason']})")

    ask("ann", "Reserve room B2.")
    print(f"\n== The reply is stored with the call:\n{memory('ann', 'monday').messages[-1].text}")
    print("\n== So the next turn knows the ticket, and another user with the same session id does not.")
    ask("ann", "What was my ticket number?")
    ask("bob", "What was my ticket number?")
    print("\n== A run that reaches its limit says so.")
    ask("ann", "Keep checking until the projector is here.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, MemoryStore(Path(folder) / "memory.db") as store:
        main(store)
