"""Turns the agents of an n8n workflow into a Python program. Nothing in the workflow is evaluated."""

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.porter.agents import port_agents
from langchain_memtools.interop.n8n.porter.program import Program
from langchain_memtools.interop.n8n.porter.report import Note, Ported, Report
from langchain_memtools.interop.n8n.porter.workflow import Source, read_workflows

__all__ = ["Note", "Ported", "Report", "port"]


def port(source: Source, *, workflow: str | None = None) -> Ported:
    """Ports an export, given as a path, as the file's bytes or as parsed JSON.

    Of several workflows in one export, it takes the one whose name or id is `workflow`, else the first with an agent.
    Raises `InvalidInput`, with a message of one line, if there is nothing to port.
    """
    found = read_workflows(source)
    names = ", ".join(repr(each.name) for each in found)
    chosen = next((each for each in found if workflow in (None, each.name, each.id)), None)
    if chosen is None:
        raise InvalidInput(f"No workflow with an agent is called {workflow!r}. There are: {names}.")
    program = Program(chosen)
    try:
        port_agents(program)
    except RecursionError:
        raise InvalidInput("The workflow's agents or parameters are nested too deeply to port.") from None
    if workflow is None and len(found) > 1:
        program.hazard(chosen.agents[0], f"only the first of these workflows was ported; name another: {names}")
    return program.finish()
