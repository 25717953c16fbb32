"""Loads a chat model, and asks it for the package's own ends, out of sight of whoever is streaming the run."""

import json
from typing import TYPE_CHECKING, Any

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.utils.json import parse_json_markdown

from langchain_memtools.checks import well_formed
from langchain_memtools.errors import Unavailable, needs_extra
from langchain_memtools.steps import Steps, call

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig


class UnusableReply(Unavailable):
    """The model answered, but not in the form it was asked for."""


def chat_model(model: "BaseChatModel | str") -> "BaseChatModel":
    if not isinstance(model, str):
        return model
    from langchain.chat_models import init_chat_model

    if model.startswith("openai:"):
        with needs_extra("openai"):
            import langchain_openai  # noqa: F401
    return init_chat_model(model)


def ask(model: "BaseChatModel", instructions: str, material: str) -> Steps[str]:
    # The empty list cuts off the run's callbacks, which feed `astream_events`; the tag is for LangGraph's own stream.
    config: RunnableConfig = {"callbacks": [], "tags": ["nostream"], "run_name": "memtools"}
    prompt = [SystemMessage(instructions), HumanMessage(well_formed(material))]
    try:
        reply = yield from call(model.invoke, model.ainvoke, prompt, config)
    except Exception as error:
        raise Unavailable(f"The chat model failed: {type(error).__name__}: {error}") from error
    if not reply.text.strip():
        raise UnusableReply("The chat model's reply was empty.")
    return reply.text.strip()


def ask_for_json(model: "BaseChatModel", instructions: str, material: str) -> Steps[Any]:
    reply = yield from ask(model, instructions, material)
    try:
        return parse_json_markdown(reply, parser=json.loads)  # not its own parser, which completes cut-off JSON
    except ValueError as error:
        raise UnusableReply(f"The chat model's reply was not valid JSON: {error}") from None
