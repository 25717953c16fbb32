"""The part of a program that tells `memtools serve` what to offer."""

from langchain_memtools.interop.n8n.porter.functions import FunctionWriter
from langchain_memtools.interop.n8n.porter.memory import transcript
from langchain_memtools.interop.n8n.porter.program import OPTIONAL_CONTEXT, Program
from langchain_memtools.interop.n8n.porter.source import call, docstring, mapping, quoted
from langchain_memtools.interop.n8n.porter.workflow import N8nNode


def write_served(program: Program, main: N8nNode, prepared_by: dict[N8nNode, str]) -> None:
    """`prepared_by` names each agent's function."""
    upstream = main.upstream()
    routes = program.bridge.routes if program.bridge else {}
    served = call(
        "n8n.Served",
        prepared_by[main],
        name=FunctionWriter(program, main).plain(main.name),
        streaming="True" if any(node.streams and node.kind == "chatTrigger" for node in upstream) else None,
        previous_session=_previous_session(program, main),
        webhook="True" if any(node.kind == "webhook" for node in upstream) else None,
        bridged=mapping((quoted(route), prepared_by[agent]) for agent, route in routes.items()) if routes else None,
    )
    program.statement(f"SERVED = {served}")


def _previous_session(program: Program, main: N8nNode) -> str | None:
    """As in n8n, a conversation is handed out only if the Chat Trigger is set to."""
    memory = main.input("ai_memory")
    is_on = any(node.choice("options.loadPreviousSession") == "memory" for node in main.upstream())
    if memory is None or not is_on:
        return None
    name = program.name("previous_session")
    body = f"{docstring('What the chat widget shows when it opens.')}\n{transcript(program, memory)}"
    program.write(name, OPTIONAL_CONTEXT, "list[BaseMessage]", body)
    return name
