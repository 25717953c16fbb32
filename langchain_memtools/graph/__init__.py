"""Memory for hand-built LangGraph graphs: three nodes, and a `BaseStore`."""

from langchain_memtools.graph.nodes import load_context, recall_memories, save_messages
from langchain_memtools.graph.owners import default_user_of
from langchain_memtools.graph.store import GraphStore

__all__ = ["GraphStore", "default_user_of", "load_context", "recall_memories", "save_messages"]
