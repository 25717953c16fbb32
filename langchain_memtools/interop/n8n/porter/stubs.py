"""A tool that is not translated: a function to fill in, or one that calls the tool in n8n until it is."""

import re
from contextlib import suppress
from typing import Any

from langchain_memtools.interop.n8n.porter import arguments, http
from langchain_memtools.interop.n8n.porter.arguments import Argument
from langchain_memtools.interop.n8n.porter.bridge import BridgedTool
from langchain_memtools.interop.n8n.porter.functions import FunctionWriter
from langchain_memtools.interop.n8n.porter.program import Function, Program, label
from langchain_memtools.interop.n8n.porter.run_reads import with_values_from_the_call
from langchain_memtools.interop.n8n.porter.schemas import schema_of
from langchain_memtools.interop.n8n.porter.source import call, docstring, listed, mapping, quoted
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode
from langchain_memtools.interop.n8n.runtime.values import text

# Left out of a stub's parameters: what the program says elsewhere, the editor's own notes, and code.
_NOT_SHOWN = {
    *("toolDescription", "descriptionType", "__rl", "cachedResultUrl", "attemptToConvertTypes"),
    *("convertFieldsToString", "jsCode", "pythonCode", "workflowJson"),
}
_ITEM_FIELD = re.compile(r"""\$(?:json|input\.\w+(?:\(\))?\.json)(?:\??\.|\[["'])?(\w*)""")
_MARKER = "/*n8n-auto-generated-fromAI-override*/ "


def stub(program: Program, node: N8nNode, name: str, why: str = "") -> Function:
    writer = _writer(program, node)
    reads_item = bool(re.search(r"\$(json|node|input|\()", text(node.parameters)))
    task = f"{_task(node)}{_shown_parameters(writer)}{why}"
    return program.stub(node, name, "str", task, writer.tool_parameters(), takes_item=reads_item)


def bridged(program: Program, node: N8nNode, name: str, tool_name: str) -> Function:
    """`tool_name` is the name under which n8n lists the tool."""
    if node.kind.endswith("HitlTool") or node.choice("operation") == "sendAndWait":
        return stub(program, node, name, ". It waits for a person, which n8n cannot do in a call over MCP")
    try:
        trigger, reads = leave_in_n8n(program, node, tool_name)
    except Untranslatable:
        return stub(program, node, name, ". It reads the run in a way that the bridge cannot pass on")
    writer = _writer(program, node)
    sent = mapping((quoted(key), local) for key, (local, _) in writer.arguments.items())
    if node.kind == "toolHttpRequest":  # over MCP, it takes its arguments as one JSON text
        sent = mapping([('"input"', f"n8n.to_json(n8n.present({sent}))")])
    method, run = "call", ["item", listed(map(quoted, reads))] if reads else []
    if program.bridge and program.bridge.tools[node].parameters.get("jsCode") != node.get("jsCode"):
        method = "call_code"
        sent = f"n8n.present({sent})" if node.get("specifyInputSchema") else writer.argument_names[0]
    about = docstring(f"Runs in n8n. To take it off the bridge, {_task(node)}{_shown_parameters(writer)}.")
    body = f"{about}\nreturn {call(f'{trigger}.{method}', quoted(tool_name), sent, *run)}"
    program.note(program.report.bridged, node, f"tool {tool_name}, called by {name}()")
    return program.function(name, "str", body, writer.tool_parameters())


def leave_in_n8n(program: Program, node: N8nNode, tool_name: str) -> tuple[str, tuple[str, ...]]:
    """Hangs the node on a trigger. Returns the program's name for that trigger, and the values that the node reads."""
    bridge = program.bridge
    assert bridge is not None
    names: list[str] = []

    # From version 3, an agent adds the model's arguments to the item that its tools see.
    sees_arguments = any(agent.version >= 3 for agent in program.workflow.agents_using(node))
    from_model = {*_writer(program, node).arguments, *[""] * (node.kind == "toolCode")} if sees_arguments else set()

    def name_of(expression: str) -> str:
        if from_model.intersection(_ITEM_FIELD.findall(expression)):
            raise Untranslatable
        names.append(bridge.value_name(node, expression))
        return names[-1]

    # Its embedding model, say, would be evaluated without the run too.
    for part in node.family()[1:]:
        with_values_from_the_call(part, _refuse)
    parameters = with_values_from_the_call(node, _refuse if node.is_mcp_client else name_of)
    tool = BridgedTool(tool_name, bridge.path_for(node, tool_name), parameters, tuple(dict.fromkeys(names)))
    bridge.tools[node] = tool
    return program.constant("tools_in_n8n", call("n8n.ToolsInN8n", quoted(tool.path))), tool.reads


def _refuse(expression: str) -> str:
    raise Untranslatable


def _writer(program: Program, node: N8nNode) -> FunctionWriter:
    """A function with the arguments that n8n offers the model."""
    writer = FunctionWriter(program, node, "tool")
    if node.get("specifyInputSchema"):
        with suppress(Untranslatable):
            writer.declare(*arguments.of_schema(schema_of(program, node)))
            return writer
    if node.kind == "toolHttpRequest":
        writer.declare(*http.placeholders(node))
        return writer
    if node.kind != "toolCode":
        writer.declare(*arguments.declared_in(node.parameters))
    if node.kind.startswith("vectorStore"):
        writer.declare(Argument("input", "What to search for"))
    elif not node.is_app_tool and not writer.arguments:
        writer.declare(Argument("input"))
    return writer


def _task(node: N8nNode) -> str:
    match node.kind:
        case "toolCode":
            return "rewrite the node's code, which is not copied because it may hold secrets"
        case "toolWorkflow":
            return "do what the workflow that it calls does"
        case "toolHttpRequest" | "httpRequestTool":
            return "send its request with n8n.http_request"
        case "agentTool":
            return "this agent is among its own tools, which the porter does not follow"
    action = " ".join(re.findall(r"\w+", f"{node.choice('resource')} {node.choice('operation')}")[:2])
    return f"do what this {node.kind} node does" + (f" ({action})" if action else "")


def _shown_parameters(writer: FunctionWriter) -> str:
    """Writes the node's parameters as a constant, and returns the words that point to it."""
    node, program = writer.node, writer.program
    own = {key: value for key, value in node.parameters.items() if key != "description" or node.is_app_tool}
    if not (shown := program.secrets.hidden(_essential(own))):
        return ""
    writer.subject = "text"
    return f"; its parameters are in {program.constant(f'{label(node)}_parameters', writer.data(shown), keep=True)}"


def _essential(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_essential, value))
    if not isinstance(value, dict):
        return value.replace(_MARKER, "") if isinstance(value, str) else value
    # A mapping's "schema" repeats every column with the editor's display settings.
    entries = {key: _essential(entry) for key, entry in value.items() if key not in _NOT_SHOWN}
    if "mappingMode" in value and isinstance(entries.get("schema"), list):
        entries["schema"] = [column.get("id") for column in entries["schema"] if isinstance(column, dict)]
    return {key: entry for key, entry in entries.items() if entry not in ({}, [])}
