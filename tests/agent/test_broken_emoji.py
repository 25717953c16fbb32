"""Text that was cut in the middle of an emoji, as JavaScript does, never stops a conversation."""

import pytest

from langchain_memtools import MemoryStore, create_memory_agent
from testkit.agents import ids
from testkit.models import calls
from testkit.providers import OpenAIServer

CUT = "My cat is Tom \ud83d"


def page(title: str) -> str:
    """Reads a page."""
    return CUT if title == "cut" else "Nothing."


@pytest.mark.parametrize("place", ["message", "reply", "result", "arguments", "fact"])
def test_half_an_emoji_reaches_the_model_as_a_replacement_character(place):
    first = {"reply": [CUT], "result": [calls("page", title="cut")], "arguments": [calls("page", title=CUT)]}
    with OpenAIServer() as server, MemoryStore(":memory:") as store:
        server.script([*first.get(place, []), "Yes.", "Tom."])
        if place == "fact":
            store.user("ann").remember(CUT)
        agent = create_memory_agent(server.chat_model(), [page], store)
        for text in (CUT if place == "message" else "Hello", "What is my cat called?"):
            agent.invoke({"messages": text}, ids("ann", "s1"))
        assert "Tom \ufffd" in str(server.requests[-1]["messages"])
