"""What the program does not do of the workflow: the nodes around the agents, and settings that it ignores."""

import re

from langchain_memtools.interop.n8n.porter.program import Program
from langchain_memtools.interop.n8n.porter.report import printable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode
from langchain_memtools.interop.n8n.runtime.values import text

_GATES = ("if", "switch", "filter", "guardrails", "textClassifier", "removeDuplicates", "limit", "compareDatasets")
_RESTRICTIONS = (
    *("options.ipWhitelist", "options.ignoreBots", "options.onlyRunIf", "options.userIds"),
    *("additionalFields.chatIds", "additionalFields.userIds", "filters.sender"),
)
_STOPS_ITEMS = re.compile(r"\b(throw|raise)\b|\breturn\s*(\[\s*\]|null|None)|\.filter\(|[?:]\s*\[\s*\]\s*;?\s*(\\n|\")")
_AGENT_OPTIONS = {
    *("systemMessage", "maxIterations", "returnIntermediateSteps", "saveToolCallsToMemory", "enableStreaming"),
    *("passthroughBinaryImages", "passthroughBinaryPdfs"),
}
_SHARE_MEMORY = ("chatTrigger", "memoryManager")


def report_losses(program: Program) -> None:
    workflow = program.workflow
    parts = dict.fromkeys(node for family in workflow.families.values() for node in family)
    for node in parts:
        if program.bridge is None or node not in program.bridge.tools:
            _settings(program, node)
    if program.bridge is not None:
        _bridge_differences(program)
        return
    program.report.not_ported = [
        printable(node.name.strip())
        for node in workflow.nodes.values()
        if node not in parts and not node.disabled and node.kind not in ("stickyNote", "redisAgentMemory")
    ]
    for agent in workflow.agents:
        for node in agent.upstream():
            if not node.disabled and (warning := _gate(node)):
                program.hazard(
                    node, f"{warning}, and the program lets everyone in. Check in prepare(), or use --bridge"
                )
            if node.is_trigger:
                program.ignore(node, "options.allowedOrigins", "give them to `memtools serve --origin`")
        for feeder in agent.feeders():
            if not feeder.is_trigger and not feeder.passes_items_on:
                program.hazard(agent, f'its item comes from "{feeder.name}": pass what that node gave')


def _gate(node: N8nNode) -> str | None:
    """How a node keeps some callers from the agent, if it may."""
    asks_to_sign_in = node.kind in ("chatTrigger", "webhook", "formTrigger") and node.choice("authentication", "none")
    if node.is_trigger and (asks_to_sign_in not in (False, "none") or any(map(node.get, _RESTRICTIONS))):
        return "restricts who may use the agent"
    is_strict_code = node.kind in ("code", "function", "functionItem") and _STOPS_ITEMS.search(text(node.parameters))
    if (
        node.kind in _GATES
        or is_strict_code
        or node.choice("operation") in ("sendAndWait", "rowExists", "rowNotExists")
    ):
        return "is a gate that decides what reaches the agent"
    return None


def _settings(program: Program, node: N8nNode) -> None:
    if node.is_agent or node.kind == "agentTool":
        program.ignore_options(node, _AGENT_OPTIONS)
    if node.is_agent and program.bridge is None:
        if node.entry.get("onError", "stopWorkflow") != "stopWorkflow" or node.entry.get("continueOnFail"):
            program.ignored(node, "On Error is not carried over: a failed turn raises")
    elif node.entry.get("retryOnFail") and not node.is_agent and node.kind != "agentTool":
        program.ignored(node, "Retry On Fail is not carried over")


def _bridge_differences(program: Program) -> None:
    workflow = program.workflow
    if any(agent.input("ai_memory") for agent in workflow.agents):
        for node in workflow.nodes.values():
            memory = node.input("ai_memory")
            if node.kind in _SHARE_MEMORY and memory and memory.kind not in ("memoryPostgresChat", "memoryRedisChat"):
                warning = "no longer sees the agent's conversation; use Postgres or Redis Chat Memory to share it"
                program.hazard(node, warning)
    for node in workflow.nodes.values():
        if node.streams:
            program.hazard(node, "streams each answer in one piece, as an HTTP Request node cannot pass on a stream")
