"""An agent's tools. Each becomes a plain typed function, or a stub with the same signature."""

import re
from collections.abc import Callable
from contextlib import suppress

from langchain_memtools.interop.n8n.porter import agent_memory, arguments, expressions, http, stubs, vectors
from langchain_memtools.interop.n8n.porter.credentials import authentication
from langchain_memtools.interop.n8n.porter.descriptions import default_description
from langchain_memtools.interop.n8n.porter.functions import FunctionWriter
from langchain_memtools.interop.n8n.porter.program import Function, Program
from langchain_memtools.interop.n8n.porter.source import call, listed, names_in, quoted
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode
from langchain_memtools.interop.n8n.runtime.mcp import LONGEST_TOOL_NAME
from langchain_memtools.interop.n8n.runtime.values import comma_list

Body = Callable[[FunctionWriter], str]

# The last versions in which a parameter names the tool. After them, the node's name does.
_NAMED_UNTIL = {"toolCode": 1.1, "toolWorkflow": 2.1, "toolVectorStore": 1, "vectorStore": 1.2}
_BUILT_IN = {"toolCalculator": "n8n.calculator", "toolThink": "n8n.think"}
_FIXED_NAMES = {"toolSerpApi": "search", "toolWolframAlpha": "wolfram_alpha", "toolSearXng": "searxng-search"}
_HTTP_TOOLS = ("toolHttpRequest", "httpRequestTool")
_BODIES: dict[str, Body] = {
    "toolHttpRequest": lambda writer: f"return {http.request(writer)}",
    "httpRequestTool": lambda writer: f"return {http.request(writer)}",
    "vectorStore": vectors.search,
    "toolVectorStore": vectors.question_answer,
    "redisAgentMemoryTool": agent_memory.operation,
}


def port_tools(program: Program, agent: N8nNode, sub_agent: Body) -> str:
    """The source of an agent's list of tools."""
    tools: list[str] = []
    taken: list[str] = []
    for node in agent.inputs("ai_tool"):
        name = wanted = _tool_name(node)
        while name in taken:
            name = f"{name[: LONGEST_TOOL_NAME - 6]}_{len(taken) + 1}"
        if name != wanted:
            program.hazard(node, f"another tool is called {wanted}, so this one is {name}")
        taken.append(name)
        tools.append(_tool(FunctionWriter(program, node), name, sub_agent))
    return listed(tools)


def _family(node: N8nNode) -> str:
    return "vectorStore" if node.kind.startswith("vectorStore") else node.kind


def _tool_name(node: N8nNode) -> str:
    if node.kind == "toolThink" and node.version == 1:
        return "thinking_tool"
    is_named = node.version <= _NAMED_UNTIL.get(_family(node), 0)
    name = node.choice("toolName") or node.choice("name") if is_named else _FIXED_NAMES.get(node.kind)
    if node.kind == "pgVectorStoreTool":
        name = vectors.store_tool_name(node)
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", name or node.name)
    return (name[:LONGEST_TOOL_NAME].rstrip("_-") if len(name) > LONGEST_TOOL_NAME else name) or "tool"


def _tool(writer: FunctionWriter, name: str, sub_agent: Body) -> str:
    node, program = writer.node, writer.program
    if node.kind == "pgVectorStoreTool":
        return vectors.store_tool(writer, name)
    if node.is_mcp_client:
        return _mcp_tools(writer, name)
    if node.kind in _BUILT_IN:
        program.ported(node, f"tool {name}")
        function = Function(_BUILT_IN[node.kind], ())
    else:
        body = sub_agent if node.kind == "agentTool" else _BODIES.get(_family(node))
        function = program.once((node, "tool"), lambda: port_function(program, node, body, f"tool {name}"))
    bound = {each: each for each in function.context}
    return call("n8n.as_tool", function.name, quoted(name), _description(writer), **bound)


def _description(writer: FunctionWriter) -> str:
    node = writer.node
    # In an app's tool, "description" is a field of the thing that it makes.
    written = node.get("toolDescription") or (node.kind.startswith("tool") and node.get("description"))
    if node.choice("descriptionType") == "auto":
        written = None
    found = expressions.parts(writer, written, "description") if written else [default_description(node)]
    if node.kind == "toolVectorStore":
        found = ["Answers questions about this data: ", *found]
    return writer.text(*found).source


def port_function(program: Program, node: N8nNode, body: Body | None, role: str) -> Function:
    """The function behind a tool or an action node."""
    is_vectors = _family(node) == "vectorStore"
    name = program.name_for(node, "search_{}" if is_vectors else "ask_{}" if node.kind == "agentTool" else "{}")
    may_bridge = program.bridge is not None and node.kind != "agentTool"
    take_back, before = program.checkpoint(), _loose_ends(program, node)
    with suppress(Untranslatable):
        # What an HTTP tool reads of n8n's own settings is usually a key, which should not leave n8n.
        if may_bridge and node.kind in _HTTP_TOOLS and re.search(r"\$(env|vars|secrets)\b", str(node.parameters)):
            raise Untranslatable
        function = _translated(program, node, name, body)
        if not may_bridge or _loose_ends(program, node) == before:
            program.ported(node, role)
            return function
    take_back()
    return stubs.bridged(program, node, name, _listed_name(node)) if may_bridge else stubs.stub(program, node, name)


def _loose_ends(program: Program, node: N8nNode) -> int:
    """If translating a tool adds to these, it is better off in n8n: it would need work or a credential, or differ."""
    report = program.report
    if node.kind not in _HTTP_TOOLS and not node.is_mcp_client:
        return len(report.todo) + len(report.ignored)
    return len(report.todo) + len(report.hazards) + len(report.environment)


def _listed_name(node: N8nNode) -> str:
    """The name under which n8n lists the tool, which takes an older node's `name` as it was typed."""
    is_named = node.version <= _NAMED_UNTIL.get(_family(node), 0) and node.kind != "toolVectorStore"
    return (node.choice("toolName") or node.choice("name") if is_named else "") or _tool_name(node)


def _translated(program: Program, node: N8nNode, name: str, body: Body | None) -> Function:
    if body is None:
        raise Untranslatable
    writer = FunctionWriter(program, node, "prompt" if node.kind == "agentTool" else "tool")
    writer.declare(*arguments.declared_in(node.parameters))
    source = body(writer)
    used = names_in(source)
    writer.arguments = {key: entry for key, entry in writer.arguments.items() if entry[0] in used}
    returns = "Any" if body is agent_memory.operation or node.kind == "agentTool" else "str"
    return program.function(name, returns, source, writer.tool_parameters())


def port_actions(program: Program) -> None:
    """Redis Agent Memory's action node runs beside the agent, so its function is for the caller to use."""
    for node in program.workflow.nodes.values():
        if node.kind == "redisAgentMemory" and not node.disabled:
            function = port_function(program, node, agent_memory.operation, "a function of its own")
            program.hazard(node, f"run() does not call {function.name}(): call it where the node ran")


def _mcp_tools(writer: FunctionWriter, name: str) -> str:
    node, program = writer.node, writer.program
    server = program.once((node, "tool"), lambda: _mcp_connection(program, node))
    if program.bridge is not None and node in program.bridge.tools:
        return "*" + call("n8n.mcp_tools", server.name, quoted(name))  # n8n has chosen and named them
    chosen = {"selected": ("only", "includeTools"), "except": ("without", "excludeTools")}.get(node.choice("include"))
    names = comma_list(node.get(chosen[1])) if chosen else []
    selection = {chosen[0]: writer.data(names)} if chosen and names else {}
    connect = f"lambda: {server.call()}" if server.context else server.name
    return "*" + call("n8n.mcp_tools", connect, quoted(name), prefix=writer.plain(node.name), **selection)


def _mcp_connection(program: Program, node: N8nNode) -> Function:
    take_back, before = program.checkpoint(), _loose_ends(program, node)
    server = _mcp_server(FunctionWriter(program, node, "tool"))
    if program.bridge is None or _loose_ends(program, node) == before:
        return server
    take_back()
    try:
        trigger, _ = stubs.leave_in_n8n(program, node, node.name)
    except Untranslatable:
        return _mcp_server(FunctionWriter(program, node, "tool"))
    name = program.name_for(node)
    program.note(program.report.bridged, node, f"the tools of an MCP server, reached through {name}()")
    return program.function(name, "n8n.McpServer", f"return {trigger}.server()")


def _mcp_server(writer: FunctionWriter) -> Function:
    node, program = writer.node, writer.program
    name = program.name_for(node)
    program.needs("langchain-memtools[mcp]")
    with suppress(Untranslatable):
        if endpoint := node.get("endpointUrl") or node.get("sseEndpoint"):
            headers = authentication(writer).get("headers")
            is_sse = node.choice("serverTransport", "sse" if node.version < 1.2 else "httpStreamable") == "sse"
            server = call(
                "n8n.McpServer",
                http.safe_url(writer, expressions.parts(writer, endpoint, "url")),
                transport='"sse"' if is_sse else None,
                headers=headers,
                timeout=expressions.seconds(writer, "options.timeout"),
            )
            program.ported(node, "the tools of an MCP server")
            return program.function(name, "n8n.McpServer", f"return {server}")
    return program.stub(node, name, "n8n.McpServer", "return the server's URL and headers")
