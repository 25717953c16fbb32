"""The options that choose what a model is sent of a conversation."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from langchain_memtools.errors import InvalidInput

if TYPE_CHECKING:
    from langchain_memtools.conversations.strategies import Strategy


class StrategyName(StrEnum):
    CACHING = "caching"
    WINDOW = "window"
    SUMMARY = "summary"
    SELECTIVE = "selective"
    EVERYTHING = "everything"


Name = Annotated[StrategyName | None, Option("--strategy", help="What the model is sent of the conversation.")]
Turns = Annotated[int | None, Option("--turns", help="The window, in turns.")]
Messages = Annotated[int | None, Option("--messages", help="The window, in messages.")]
Tokens = Annotated[int | None, Option("--tokens", help="The window, in tokens.")]
DEFAULT_MODEL = "openai:gpt-5-mini"


def chosen(
    name: StrategyName | None, turns: int | None, messages: int | None, tokens: int | None, model: str = DEFAULT_MODEL
) -> "Strategy | None":
    """None if no option was given. Only writing a summary calls the model."""
    from langchain_memtools.conversations.strategies import CachingWindow, Everything, Selective, Summary, Window

    window = None if (turns, messages, tokens) == (None, None, None) else Window(turns, messages, tokens)
    match name:
        case StrategyName.WINDOW:
            return window or Window()
        case StrategyName.SUMMARY:
            return Summary(model, keep=window)
        case StrategyName.SELECTIVE:
            return Selective(window=window)
        case StrategyName.CACHING | StrategyName.EVERYTHING if window:
            raise InvalidInput(f"--strategy {name} takes no --turns, --messages or --tokens.")
        case StrategyName.CACHING:
            return CachingWindow()
        case StrategyName.EVERYTHING:
            return Everything()
    return window
