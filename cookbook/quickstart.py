"""An agent that remembers through a restart, on SQLite with a local embedding model.

    uv run --extra local --extra openai --no-dev cookbook/quickstart.py

It needs no key. The first run downloads the embedding model (90 MB).
"""

import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from langchain_memtools import MemoryStore, create_memory_agent

MODEL = "openai:gpt-5-mini" if os.environ.get("OPENAI_API_KEY") else None


@tool
def reserve(room: str) -> str:
    """Reserve a meeting room."""
    result = f"Room {room} is reserved under ticket {random.randint(1000, 9999)}."
    print(f"  tool:  {result}")
    return result


def chat(path: str, *turns: tuple[str, str, str]) -> None:
    with MemoryStore(path, embeddings="local") as store:
        store.setup()  # loads the embedding model now, so that a failed download is the first thing you see
        agent = create_memory_agent(MODEL or ScriptedModel(), [reserve], store=store)
        for user, session, text in turns:
            print(f"{user} ({session}): {text}")
            result = agent.invoke({"messages": text}, {"configurable": {"user_id": user, "session_id": session}})
            print(f"  agent: {result['messages'][-1].text}")


def before_restart(path: str) -> None:
    print(f"\n== Process {os.getpid()}")
    chat(
        path,
        ("ann", "monday", "Reserve room B2."),
        ("ann", "monday", "Remember that I am allergic to peanuts."),
    )


def after_restart(path: str) -> None:
    print(f"\n== Restarted as process {os.getpid()}. The tool's result is still in the conversation.")
    chat(path, ("ann", "monday", "What was my ticket number?"))
    print("\n== In a new conversation, the fact is found by other words.")
    chat(path, ("ann", "friday", "Which foods should the caterer avoid?"))
    print("\n== Another user sees neither, even with the same session ids.")
    chat(
        path,
        ("bob", "monday", "What was my ticket number?"),
        ("bob", "friday", "Which foods should the caterer avoid?"),
    )


class ScriptedModel(BaseChatModel):
    """Stands in for a chat model when there is no key. Like one, it knows only the messages that it is sent."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages))])

    def _reply(self, messages):
        def call(name, **args):
            return AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call_{len(messages)}"}])

        said, earlier = messages[-1].text, "\n".join(message.text for message in messages[:-1])
        if messages[-1].type == "tool":
            return AIMessage(said if messages[-1].status == "error" else "Done.")
        if room := re.match(r"Reserve room (\w+)", said):
            return call("reserve", room=room[1])
        if fact := re.match(r"Remember that (.+)", said):
            return call("remember_knowledge", content=fact[1])
        if "ticket" in said:
            ticket = re.search(r"ticket (\d+)", earlier)
            return AIMessage(f"Your ticket is {ticket[1]}." if ticket else "I know of no ticket.")
        recalled = re.search(r"\(id: \S+\) (.+)", earlier)
        return AIMessage(f'You told me: "{recalled[1]}"' if recalled else "I know nothing about that.")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        after_restart(sys.argv[1])
    else:
        print(f"Chat model: {MODEL or 'scripted, as OPENAI_API_KEY is not set. Everything else is real.'}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "memory.db")
            before_restart(path)
            sys.stdout.flush()
            sys.exit(subprocess.call([sys.executable, __file__, path]))
