"""Memory for `create_agent`: the middleware, and a factory that adds the tools and an iteration limit."""

from langchain_memtools.agent.factory import create_memory_agent
from langchain_memtools.agent.memory_files import MemoryFilesTool
from langchain_memtools.agent.middleware import MemoryMiddleware
from langchain_memtools.turns.recall import Recall

__all__ = ["MemoryFilesTool", "MemoryMiddleware", "Recall", "create_memory_agent"]
