"""Keeps what is made from a conversation in step with it: its summary, and the memories drawn from it."""

import logging
from collections.abc import Callable, Collection

from langchain_memtools.conversations.conversation import Conversation
from langchain_memtools.conversations.strategies import Strategy, maintained
from langchain_memtools.conversations.tree import Change, Tree
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.errors import MemtoolsError
from langchain_memtools.memories.branches import follow_branch
from langchain_memtools.steps import Steps

logger = logging.getLogger("langchain_memtools")


def has_upkeep(strategy: Strategy) -> bool:
    return type(strategy).maintain is not Strategy.maintain


def keep_summary(strategy: Strategy, conversation: Conversation, backlog_only: bool = False) -> Steps[None]:
    """The turn is saved by now, so an error would only have the caller save it again. Nothing is lost by waiting."""
    try:
        yield from maintained(strategy, conversation, backlog_only)
    except Exception as error:
        logger.warning("The summary was not brought up to date, and will be tried again: %s", error)


def change(writer: Writer, plan: Callable[[Tree], Change]) -> Steps[bool]:
    """Changes which messages are current, and with that which memories are served."""
    if changed := writer.change(plan):
        yield from follow_change(writer)
    return changed


def follow_change(writer: Writer, withdrawn: Collection[int] = ()) -> Steps[None]:
    """The change has queued a job that does the same, so a failure here need not fail the caller."""
    try:
        yield from follow_branch(*writer[:3], withdrawn)
    except MemtoolsError as error:
        logger.warning("Memories will follow this change of branch in a background job: %s", error)
