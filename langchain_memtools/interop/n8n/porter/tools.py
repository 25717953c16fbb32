"""An agent's tools. Each becomes a plain typed function, or a stub with the same signature."""

import re
from collections.abc import Callable
from contextlib import suppress

from langchain_memtools.interop.n8n.porter import agent_memory, arguments, expressions, http, vectors
from langchain_memtools.interop.n8n.porter.arguments import Argument
from langchain_memtools.interop.n8n.porter.credentials import authentication
from langchain_memtools.interop.n8n.porter.program import Function, Program
from langchain_memtools.interop.n8n.porter.schemas import schema_of
from langchain_memtools.interop.n8n.porter.scope import Scope
from langchain_memtools.interop.n8n.porter.source import call, listed, names_in, quoted
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import Node
from langchain_memtools.interop.n8n.runtime.values import comma_list, text

Body = Callable[[Scope], str]

_LONGEST_NAME = 64
# The last versions in which a parameter names the tool. After them, the node's name does.
_NAMED_UNTIL = {"toolCode": 1.1, "toolWorkflow": 2.1, "toolVectorStore": 1, "vectorStore": 1.2}
_BUILT_IN = {
    "toolCalculator": ("n8n.calculator", "Works out an arithmetic expression."),
    "toolThink": ("n8n.think", "A place to think a problem through. It fetches and changes nothing."),
}
_BODIES: dict[str, Body] = {
    "toolHttpRequest": lambda scope: f"return {http.request(scope)}",
    "httpRequestTool": lambda scope: f"return {http.request(scope)}",
    "vectorStore": vectors.search,
    "toolVectorStore": vectors.question_answer,
    "redisAgentMemoryTool": agent_memory.operation,
}


def port_tools(program: Program, agent: Node, sub_agent: Body) -> str:
    """The source of an agent's list of tools."""
    tools: list[str] = []
    taken: list[str] = []
    for node in agent.inputs("ai_tool"):
        name = wanted = _tool_name(node)[:_LONGEST_NAME]
        while name in taken:
            name = f"{name[: _LONGEST_NAME - 6]}_{len(taken) + 1}"
        if name != wanted:
            program.hazard(node, f"another tool is called {wanted}, so this one is {name}")
        taken.append(name)
        tools.append(_tool(Scope(program, node), name, sub_agent))
    return listed(tools)


def _family(node: Node) -> str:
    return "vectorStore" if node.kind.startswith("vectorStore") else node.kind


def _tool_name(node: Node) -> str:
    if node.kind == "pgVectorStoreTool":
        return vectors.store_tool_name(node)
    if node.kind == "toolThink" and node.version == 1:
        return "thinking_tool"
    is_named = node.version <= _NAMED_UNTIL.get(_family(node), 0)
    name = node.choice("toolName") or node.choice("name") if is_named else ""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name or node.name) or "tool"


def _tool(scope: Scope, name: str, sub_agent: Body) -> str:
    node, program = scope.node, scope.program
    if node.kind == "pgVectorStoreTool":
        return vectors.store_tool(scope, name)
    if node.kind == "mcpClientTool":
        return _mcp_tools(scope, name)
    if node.kind in _BUILT_IN:
        program.ported(node, f"tool {name}")
        function = Function(_BUILT_IN[node.kind][0], ())
    else:
        body = sub_agent if node.kind == "agentTool" else _BODIES.get(_family(node))
        function = program.once((node, "tool"), lambda: port_function(program, node, body, f"tool {name}"))
    bound = {each: each for each in function.context}
    return call("n8n.as_tool", function.name, quoted(name), _description(scope), **bound)


def _description(scope: Scope) -> str:
    node = scope.node
    # In an app's tool, "description" is a field of the thing that it makes.
    written = node.get("toolDescription") or (node.kind.startswith("tool") and node.get("description"))
    default = _BUILT_IN[node.kind][1] if node.kind in _BUILT_IN else node.name.strip() or node.kind
    found = expressions.parts(scope, written, "description") if written else [default]
    if node.kind == "toolVectorStore":
        found = ["Answers questions about this data: ", *found]
    return scope.text(*found).source


def port_function(program: Program, node: Node, body: Body | None, role: str) -> Function:
    """The function behind a tool or an action node."""
    is_vectors = _family(node) == "vectorStore"
    name = program.name_for(node, "search_{}" if is_vectors else "ask_{}" if node.kind == "agentTool" else "{}")
    scope = Scope(program, node, "prompt" if node.kind == "agentTool" else "tool")
    scope.declare(*arguments.declared_in(node.parameters))
    if body is not None:
        with suppress(Untranslatable):
            source = body(scope)
            program.ported(node, role)
            used = names_in(source)
            scope.arguments = {key: entry for key, entry in scope.arguments.items() if entry[0] in used}
            returns = "Any" if body is agent_memory.operation or node.kind == "agentTool" else "str"
            return program.function(name, returns, source, scope.tool_parameters())
    scope.declare(*_stub_arguments(scope))
    reads_item = bool(re.search(r"\$(json|node|input|\()", text(node.parameters)))
    return program.stub(node, name, "str", _task(node), scope.tool_parameters(), takes_item=reads_item)


def port_actions(program: Program) -> None:
    """Redis Agent Memory's action node runs beside the agent, so its function is for the caller to use."""
    for node in program.workflow.nodes.values():
        if node.kind == "redisAgentMemory" and not node.disabled:
            function = port_function(program, node, agent_memory.operation, "a function of its own")
            program.hazard(node, f"run() does not call {function.name}(): call it where the node ran")


def _stub_arguments(scope: Scope) -> list[Argument]:
    node = scope.node
    if node.get("specifyInputSchema"):
        with suppress(Untranslatable):
            return list(arguments.of_schema(schema_of(node)))
    if node.kind == "toolHttpRequest":
        rows = node.rows("placeholderDefinitions.values")
        return [Argument(row["name"], text(row.get("description")), text(row.get("type"))) for row in rows]
    takes_text = node.kind.startswith("tool") and not scope.arguments
    return [Argument("query" if node.kind in ("toolCode", "toolWorkflow") else "input")] if takes_text else []


def _task(node: Node) -> str:
    match node.kind:
        case "toolCode":
            return "rewrite the node's code, which is not copied because it may hold secrets"
        case "toolWorkflow":
            return "do what the workflow that it calls does"
        case "toolHttpRequest" | "httpRequestTool":
            return "send its request with n8n.http_request; its URL, body or authentication could not be translated"
        case "agentTool":
            return "this agent is among its own tools, which the porter does not follow"
    action = " ".join(re.findall(r"\w+", f"{node.choice('resource')} {node.choice('operation')}")[:2])
    return f"do what this {node.kind} node does" + (f" ({action})" if action else "")


def _mcp_tools(scope: Scope, name: str) -> str:
    node = scope.node
    server = scope.program.once((node, "tool"), lambda: _mcp_server(Scope(scope.program, node, "tool")))
    chosen = {"selected": ("only", "includeTools"), "except": ("without", "excludeTools")}.get(node.choice("include"))
    names = comma_list(node.get(chosen[1])) if chosen else []
    selection = {chosen[0]: scope.data(names)} if chosen and names else {}
    connect = f"lambda: {server.call()}" if server.context else server.name
    return "*" + call("n8n.mcp_tools", connect, quoted(name), **selection)


def _mcp_server(scope: Scope) -> Function:
    node, program = scope.node, scope.program
    name = program.name_for(node)
    program.needs("langchain-memtools[mcp]")
    with suppress(Untranslatable):
        if endpoint := node.get("endpointUrl") or node.get("sseEndpoint"):
            headers = authentication(scope).get("headers")
            is_sse = node.choice("serverTransport", "sse" if node.version < 1.2 else "httpStreamable") == "sse"
            server = call(
                "n8n.McpServer",
                http.safe_url(scope, expressions.parts(scope, endpoint, "url")),
                transport='"sse"' if is_sse else None,
                headers=headers,
                timeout=expressions.seconds(scope, "options.timeout"),
            )
            program.ported(node, "the tools of an MCP server")
            return program.function(name, "n8n.McpServer", f"return {server}")
    return program.stub(node, name, "n8n.McpServer", "return the server's URL and headers")
