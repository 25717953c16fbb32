"""Strategies choose what a model is sent. They never change what is stored."""

from langchain_memtools.conversations.strategies.base import (
    Everything,
    Strategy,
    checked_strategy,
    maintained,
    selected,
)
from langchain_memtools.conversations.strategies.caching_window import CachingWindow, default_strategy
from langchain_memtools.conversations.strategies.selective import Selective
from langchain_memtools.conversations.strategies.summary import Summary
from langchain_memtools.conversations.strategies.window import Window

__all__ = [
    "CachingWindow",
    "Everything",
    "Selective",
    "Strategy",
    "Summary",
    "Window",
    "checked_strategy",
    "default_strategy",
    "maintained",
    "selected",
]
