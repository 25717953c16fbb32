"""n8n's stored data, read and written in place, and the porter that turns a workflow into Python to serve."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langchain_memtools.interop.n8n.history import N8nChatHistory
    from langchain_memtools.interop.n8n.porter import port
    from langchain_memtools.interop.n8n.server.app import asgi_app
    from langchain_memtools.interop.n8n.vectorstore import N8nVectorStore

__all__ = ["N8nChatHistory", "N8nVectorStore", "asgi_app", "port"]

_MODULES = {"N8nChatHistory": "history", "N8nVectorStore": "vectorstore", "asgi_app": "server.app", "port": "porter"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"langchain_memtools.interop.n8n.{_MODULES[name]}"), name)
