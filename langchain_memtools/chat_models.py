"""Loads a chat model, and asks it for the package's own ends, out of sight of whoever is streaming the run."""

import contextlib
import json
import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.utils.json import parse_json_markdown

from langchain_memtools import upstream
from langchain_memtools.checks import well_formed
from langchain_memtools.errors import Unavailable, needs_extra
from langchain_memtools.steps import Steps, call, within_context

if TYPE_CHECKING:
    from langchain_core.callbacks import Callbacks
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable, RunnableConfig

logger = logging.getLogger("langchain_memtools")

T = TypeVar("T")
Examples = Sequence[tuple[str, str]]  # each is some material, and the answer that it should get

# Local models write their reasoning into the reply. The opening tag may be part of the prompt, and a reply that
# was cut off has no closing one.
_THINK = "(?:think|thinking|reasoning)"
_REASONING = re.compile(rf"\A(?:\s*<{_THINK}>|(?!.*<{_THINK}>)).*?</{_THINK}>|\A\s*<{_THINK}>.*", re.DOTALL)
_JSON_OPENING = re.compile(r'\{\s*["}]|\[\s*[]{"\d]')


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


def ask(model: "BaseChatModel", instructions: str, material: str, examples: Examples = ()) -> Steps[str]:
    """The model's answer, without any reasoning that it wrote before it."""
    reply = yield from _invoke(model, instructions, material, examples)
    if not (answer := _REASONING.sub("", reply.text).strip()):
        raise UnusableReply("The chat model's reply was empty.")
    return answer


def ask_for_json(
    model: "BaseChatModel",
    instructions: str,
    material: str,
    examples: Examples = (),
    schema: dict[str, Any] | None = None,
) -> Steps[Any]:
    """A `schema` is enforced where the model has structured output. The instructions must describe the JSON too."""
    if schema and _has_structured_output(model):
        try:
            structured: Runnable[Any, Any] = model.with_structured_output(schema, include_raw=True)
            reply = yield from _invoke(structured, instructions, material, examples)
            return reply["parsed"] or _json_in(_REASONING.sub("", reply["raw"].text))
        except (Unavailable, NotImplementedError, ValueError) as error:
            # A client cannot know whether the server behind it takes a schema, and servers refuse one in many ways.
            logger.debug("Asking again without structured output: %s", error)
    return _json_in((yield from ask(model, instructions, material, examples)))


def _has_structured_output(model: "BaseChatModel") -> bool:
    from langchain_core.language_models import BaseChatModel

    has_own_method = type(model).with_structured_output is not BaseChatModel.with_structured_output
    return has_own_method or bool((model.profile or {}).get("structured_output"))


def _unstreamed_callbacks() -> "Callbacks":
    """The running call's, so that a trace and a count of tokens see this call, but no client of its stream."""
    from langchain_core.runnables.config import ensure_config

    callbacks = ensure_config().get("callbacks") or []
    if isinstance(callbacks, list):
        return [handler for handler in callbacks if not upstream.feeds_a_stream(handler)]
    manager = callbacks.copy()
    for handler in filter(upstream.feeds_a_stream, [*manager.handlers, *manager.inheritable_handlers]):
        manager.remove_handler(handler)
    return manager


def under_config(config: "RunnableConfig", steps: Steps[T]) -> Steps[T]:
    """The same steps, with that config inherited by each LangChain call in them."""
    from langchain_core.runnables.config import var_child_runnable_config

    return within_context(var_child_runnable_config, config, steps)


def _invoke(model: "Runnable[Any, T]", instructions: str, material: str, examples: Examples) -> Steps[T]:
    config: RunnableConfig = {"callbacks": _unstreamed_callbacks(), "tags": ["nostream"], "run_name": "memtools"}
    shown = [message for given, answer in examples for message in (HumanMessage(given), AIMessage(answer))]
    prompt = [SystemMessage(instructions), *shown, HumanMessage(well_formed(material))]
    try:
        return (yield from call(model.invoke, model.ainvoke, prompt, config))
    except Exception as error:
        raise Unavailable(f"The chat model failed: {type(error).__name__}: {error}") from error


def _json_in(reply: str) -> Any:
    """The longest JSON value among the reply's prose. One that was cut off is refused, with all that is inside it."""
    with contextlib.suppress(ValueError):
        return parse_json_markdown(reply, parser=json.loads)  # not its own parser, which completes cut-off JSON
    found: list[tuple[int, Any]] = []
    position = 0
    while opening := _JSON_OPENING.search(reply, position):
        try:
            value, position = json.JSONDecoder().raw_decode(reply, opening.start())
        except ValueError as error:
            raise UnusableReply(f"The chat model's reply was not valid JSON: {error}") from None
        found.append((position - opening.start(), value))
    if not found:
        raise UnusableReply("The chat model's reply was not valid JSON.")
    return max(found, key=lambda pair: pair[0])[1]
