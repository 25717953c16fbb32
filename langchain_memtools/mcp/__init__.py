"""The memory tools as an MCP server. The user is fixed by whoever starts it, or by a bearer key."""

from langchain_memtools.http_server import listen
from langchain_memtools.mcp.access import Access, checked_keys, read_keys
from langchain_memtools.mcp.http import http_app, serve_http
from langchain_memtools.mcp.server import Offer, serve_stdio, user_server

__all__ = [
    "Access",
    "Offer",
    "checked_keys",
    "http_app",
    "listen",
    "read_keys",
    "serve_http",
    "serve_stdio",
    "user_server",
]
