"""chat: a streaming agent with memory."""

import contextlib
import getpass
import sys
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

from langchain_memtools.cli import output, stores, strategies
from langchain_memtools.cli.conversations import call_text
from langchain_memtools.cli.options import Common
from langchain_memtools.errors import MemtoolsError, Unavailable


def chat(
    common: Common,
    message: Annotated[str | None, Argument(help="Say this and stop. Otherwise each line of input is a turn.")] = None,
    model: Annotated[
        str, Option("--model", "-m", envvar="MEMTOOLS_MODEL", metavar="MODEL", help="provider:model.")
    ] = strategies.DEFAULT_MODEL,
    session: Annotated[str, Option("--session", "-s", metavar="ID", help="The conversation to continue.")] = "chat",
    system: Annotated[str | None, Option(metavar="TEXT", help="Replaces the system prompt.")] = None,
    knowledge: Annotated[list[str] | None, Option(metavar="NAME", help="A shared collection to recall from.")] = None,
    extract: Annotated[bool, Option("--extract", help="Also draw facts from what you say.")] = False,
    strategy: strategies.Name = None,
    turns: strategies.Turns = None,
    messages: strategies.Messages = None,
    tokens: strategies.Tokens = None,
) -> None:
    """Talk to an agent that remembers. The user defaults to your login name."""
    from langchain_memtools.agent import create_memory_agent
    from langchain_memtools.chat_models import chat_model

    user = getpass.getuser() if common.user is None and not common.shared else common.user
    chosen = strategies.chosen(strategy, turns, messages, tokens, model)
    with _blaming(model):
        client = chat_model(model)
    interactive = message is None and sys.stdin.isatty()
    with stores.for_adding(common, thread=True, model=client if extract else None, extract=extract) as store:
        agent = create_memory_agent(
            client, store=store, strategy=chosen, system_prompt=system, knowledge=knowledge or ()
        )
        config = {"configurable": {"tenant_id": common.tenant, "user_id": user, "session_id": session}}
        if interactive:
            output.say(f"{model}, as {user or 'nobody'}, in the conversation {session!r}. Ctrl-D ends it.")
        for text in _lines(interactive) if message is None else [message]:
            try:
                with _blaming(model):
                    _turn(agent, text, config, common.json)
            except MemtoolsError as error:
                if not interactive:
                    raise
                output.say(f"Error: {output.one_line(error)}")
        if extract:
            store.flush()


@contextlib.contextmanager
def _blaming(model: str) -> Iterator[None]:
    try:
        yield
    except (MemtoolsError, BrokenPipeError):
        raise
    except Exception as error:  # the providers' errors share no base class
        raise Unavailable(f"The model {model} failed: {type(error).__name__}: {error}") from error


def _lines(interactive: bool) -> Iterator[str]:
    if interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  (gives `input` line editing)
    with contextlib.suppress(EOFError):
        while (line := input("> " if interactive else "").strip()) not in ("/exit", "/quit"):
            if line:
                yield line


def _turn(agent: Any, text: str, config: dict[str, Any], as_json: bool) -> None:
    """With `as_json`, one line for the turn. Otherwise the answer as it comes, and tool calls on standard error."""
    calls: list[dict[str, Any]] = []
    answer, streamed, state = "", False, {}
    for mode, event in agent.stream({"messages": text}, config, stream_mode=["messages", "updates", "values"]):
        if mode == "values":
            state = event
        elif mode == "messages" and event[1].get("langgraph_node") == "model" and not as_json:
            if event[0].type in ("ai", "AIMessageChunk") and event[0].text:
                output.show(event[0].text, end="")
                streamed = True
        elif mode == "updates" and (update := event.get("model")):
            if streamed:
                output.show()
            streamed = False
            for reply in update.get("messages", ()):
                answer = str(reply.text)
                for call in getattr(reply, "tool_calls", ()):
                    calls.append({"name": call["name"], "args": call["args"]})
                    if not as_json:
                        output.say(f"[{call_text(call)}]")
    if as_json:
        output.show_json({"output": answer, "tool_calls": calls, "stop_reason": state.get("stop_reason")}, indent=None)
