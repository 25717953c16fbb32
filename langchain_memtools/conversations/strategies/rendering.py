"""A turn as plain text, for a model that summarises or judges it."""

from langchain_memtools.conversations.conversation import Turn
from langchain_memtools.conversations.repair import calls_of
from langchain_memtools.conversations.tokens import shortened
from langchain_memtools.conversations.tool_text import as_text
from langchain_memtools.prompts import one_entry

_ROLES = {"human": "User", "ai": "Assistant", "tool": "Tool result", "system": "Note"}
_TOOL_CHARACTERS = 2000


def rendered(turn: Turn) -> str:
    lines = []
    for message in turn.messages:
        if text := shortened(message.text, _TOOL_CHARACTERS) if message.type == "tool" else message.text:
            lines.append(f"{_ROLES[message.type]}: {text}")
        for call in calls_of(message):
            lines.append(f"Assistant called {call['name']}({shortened(as_text(call['args']), _TOOL_CHARACTERS)})")
    return "\n".join(map(one_entry, lines))
