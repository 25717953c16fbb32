"""The inspector: web pages that show what an agent remembers, and why. It uses only the public API."""

from langchain_memtools.errors import needs_extra

with needs_extra("ui"):
    from langchain_memtools.ui.app import Inspector

__all__ = ["Inspector"]
