"""Reads and writes the chat and vector tables of n8n and of other LangChain stores."""
