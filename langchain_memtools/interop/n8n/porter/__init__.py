"""Turns the agents of an n8n workflow into a Python program. Nothing in the workflow is evaluated."""

import re
from dataclasses import replace

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.addresses import AGENT_URL
from langchain_memtools.interop.n8n.porter.agents import port_agents
from langchain_memtools.interop.n8n.porter.bridged_workflow import bridged_workflow
from langchain_memtools.interop.n8n.porter.losses import report_losses
from langchain_memtools.interop.n8n.porter.program import Program
from langchain_memtools.interop.n8n.porter.report import NodeNote, Ported, PortReport
from langchain_memtools.interop.n8n.porter.workflow import Source, read_workflows

__all__ = ["NodeNote", "PortReport", "Ported", "port"]


def port(source: Source, *, workflow: str | None = None, bridge: bool = False, agent_url: str = AGENT_URL) -> Ported:
    """Ports an export, given as a path, as the file's bytes or as parsed JSON.

    Of several workflows in one export, it takes the one whose name or id is `workflow`, else the first with an agent.
    With `bridge`, the result's `workflow` is a copy that calls the program at `agent_url`, and keeps in n8n the other
    nodes and the tools that are not translated.
    Raises `InvalidInput`, with a message of one line, if there is nothing to port.
    """
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", agent_url):
        raise InvalidInput(f"The agent's URL must be an address such as {AGENT_URL}.")
    found = read_workflows(source)
    names = ", ".join(repr(each.name) for each in found)
    chosen = next((each for each in found if workflow in (None, each.name, each.id)), None)
    if chosen is None:
        raise InvalidInput(f"No workflow with an agent is called {workflow!r}. There are: {names}.")
    program = Program(chosen, bridge)
    try:
        port_agents(program)
        report_losses(program)
        copy = bridged_workflow(program.bridge, agent_url) if program.bridge else None
    except RecursionError:
        raise InvalidInput("The workflow's agents or parameters are nested too deeply to port.") from None
    if workflow is None and len(found) > 1:
        program.hazard(chosen.agents[0], f"only the first of these workflows was ported; name another: {names}")
    return replace(program.finish(), workflow=copy)
