"""Helpers that ported programs call. They import them from `langchain_memtools.n8n.runtime`."""
