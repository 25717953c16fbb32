"""The n8n agent 'Agent', ported to Python. Call run(item).

Environment variables: OPENAI_API_KEY.
"""

from functools import cache
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

# isort: split
from langchain_memtools import MemoryStore, Window, create_memory_agent
from langchain_memtools.n8n import runtime as n8n

SIMPLE_MEMORY = MemoryStore(":memory:")

AGENT_OUTPUT = {
    "type": "object",
    "properties": {"total": {"type": "number"}},
    "required": ["total"],
}


@cache
def agent_model() -> BaseChatModel:
    return init_chat_model("gpt-5-mini", model_provider="openai")


def shout(query: str) -> str:
    """TODO: rewrite the node's code, which is not copied because it may hold secrets"""
    raise NotImplementedError("Fill in shout() for the n8n node 'Shout'.")


def build_agent(
    item: n8n.Item,
    model: BaseChatModel | None = None,
    store: MemoryStore | None = None,
) -> Runnable[Any, Any]:
    return create_memory_agent(
        model or agent_model(),
        [
            n8n.as_tool(
                n8n.calculator,
                "Calculator",
                "Works out an arithmetic expression.",
            ),
            n8n.as_tool(shout, "Shout", "Shouts"),
        ],
        system_prompt=n8n.concat("Help ", n8n.get(item, "name"), "."),
        max_iterations=10,
        store=store or SIMPLE_MEMORY,
        strategy=Window(messages=10),
        recall=False,
        memory_tools=False,
        middleware=[n8n.StructuredOutput(AGENT_OUTPUT)],
    )


def run(
    item: n8n.Item,
    model: BaseChatModel | None = None,
    store: MemoryStore | None = None,
) -> dict[str, Any]:
    """Answers one n8n item. `model` and `store` replace the workflow's own."""
    return {
        "output": n8n.answer(
            build_agent(item, model, store),
            n8n.get(item, "chatInput"),
            session_id=n8n.session_key(item),
        ),
    }
