"""Embeddings, keyword scores, the in-process index, and ranking."""
