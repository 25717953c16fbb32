"""Agent nodes: a builder for each, and the functions that run them."""

from langchain_memtools.interop.n8n.porter import expressions, models, tools
from langchain_memtools.interop.n8n.porter.arguments import Argument
from langchain_memtools.interop.n8n.porter.memory import port_memory
from langchain_memtools.interop.n8n.porter.program import CONTEXT, Program, label
from langchain_memtools.interop.n8n.porter.report import printable
from langchain_memtools.interop.n8n.porter.schemas import schema_of
from langchain_memtools.interop.n8n.porter.scope import Scope
from langchain_memtools.interop.n8n.porter.source import call, docstring, listed, names_in
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import Node

_PARAMETERS = [f"{name}: {type}" + ("" if name == "item" else " = None") for name, type in CONTEXT.items()]
_OLD_INPUTS = {1: "={{ $json.input }}", 1.1: "={{ $json.chat_input }}"}
_CHAT_INPUT = "={{ $json.chatInput }}"
_RUN = "Answers one n8n item. `model` and `store` replace the workflow's own."


def port_agents(program: Program) -> None:
    workflow = program.workflow
    main = min(workflow.agents, key=_rank)
    writer = _Writer(program, main)
    program.summary.append(f"The n8n agent '{main.name.strip()}', ported to Python. Call run(item).")
    for agent in [*(other for other in workflow.agents if other is not main), main]:
        name = "run" if agent is main else program.name_for(agent, "run_{}")
        body = f'{docstring(_RUN)}\nreturn {{"output": {writer.agent(Scope(program, agent))}}}'
        program.write(name, _PARAMETERS, "dict[str, Any]", body)
        if agent is not main:
            program.hazard(agent, f'run() calls only "{main.name.strip()}"; this agent is {name}()')
    tools.port_actions(program)
    used = {node for family in workflow.families.values() for node in family}
    program.report.not_ported = [
        printable(node.name.strip())
        for node in workflow.nodes.values()
        if node not in used and not node.disabled and node.kind not in ("stickyNote", "redisAgentMemory")
    ]


def _rank(agent: Node) -> tuple[bool, bool, int]:
    """`run` is the agent that holds the conversation: it has memory, is fed by the chat, and comes early."""
    upstream = agent.upstream()
    is_chat = any(node.kind == "chatTrigger" for node in upstream)
    return agent.input("ai_memory") is None, not is_chat, sum(node.is_agent for node in upstream)


class _Writer:
    def __init__(self, program: Program, main: Node) -> None:
        self._program = program
        self._main_memory = main.input("ai_memory")
        self._started: set[Node] = set()

    def _sub_agent(self, scope: Scope) -> str:
        if scope.node in self._started:
            raise Untranslatable
        return f"return {self.agent(scope)}"

    def agent(self, scope: Scope) -> str:
        """Writes the agent's builder, and returns the call that gets one answer from it."""
        program, node = self._program, scope.node
        self._started.add(node)
        chat_models = node.inputs("ai_languageModel")
        model = f"model or {models.chat_model(program, node, node.input('ai_languageModel'))}"
        memory = port_memory(program, node.input("ai_memory"), self._main_memory, node.kind == "agentTool", model)
        middleware = _structured_output(scope)
        if node.get("needsFallback") and len(chat_models) > 1:
            fallback = models.chat_model(program, node, chat_models[1])
            middleware.append(f"*([] if model else [ModelFallbackMiddleware({fallback})])")
        settings = {
            "system_prompt": _system_prompt(scope),
            "max_iterations": expressions.number_source(scope, "options.maxIterations", 10),
            **memory.settings,
            **(_saved_tool_calls(node) if memory.ids else {}),
            "recall": memory.settings.get("recall", "False"),
            "memory_tools": "False",
            "middleware": listed(middleware) if middleware else None,
        }
        agent_tools = tools.port_tools(program, node, self._sub_agent)
        body = f"return {call('create_memory_agent', model, agent_tools, **settings)}"
        builder = program.name_for(node, "build_{}")
        passed = scope.plain_parameters(names_in(body))
        program.write(builder, [*_PARAMETERS, *(["*", *passed.values()] if passed else [])], "Runnable[Any, Any]", body)
        program.ported(node, f"agent, built by {builder}()")
        _note_differences(scope)
        built = call(builder, *CONTEXT, **{name: name for name in passed})
        return call("n8n.answer", built, _input(scope), **memory.ids)


def _style(node: Node) -> str:
    if node.kind != "agent" or node.version >= 2:
        return "toolsAgent"
    return node.choice("agent", "conversationalAgent" if node.version <= 1.5 else "toolsAgent")


def _system_prompt(scope: Scope) -> str:
    node = scope.node
    if node.kind == "altAiAgent":
        prompt = node.get("systemMessage", "You are a helpful assistant.")
    else:
        has_default = node.kind == "agent" and node.version < 1.9
        prompt = node.get("options.systemMessage", "You are a helpful assistant" if has_default else "")
    return expressions.text(scope, prompt, "prompt").source


def _input(scope: Scope) -> str:
    node = scope.node
    if node.kind == "agentTool" and not node.get("text"):
        return scope.argument(Argument("input", "What to ask of the agent")).source
    if node.kind == "altAiAgent":
        written = node.get("text", _OLD_INPUTS[1])
    elif node.kind == "agentTool" or node.version <= 1.2 or node.choice("promptType") == "define":
        written = node.get("text") or _OLD_INPUTS.get(node.version, _CHAT_INPUT)
    else:
        written = "={{ $json.guardrailsInput }}" if node.choice("promptType") == "guardrails" else _CHAT_INPUT
    return expressions.user_message(scope, written)


def _saved_tool_calls(node: Node) -> dict[str, str]:
    """Each kind of agent remembers as much of its tool calls as it did in n8n."""
    if node.kind == "altAiAgent" and node.get("options.saveToolCallsToMemory", True):
        return {"tool_format": '"text"'}
    return {} if node.kind != "altAiAgent" and node.version >= 3 else {"save_tool_calls": "False"}


def _structured_output(scope: Scope) -> list[str]:
    program = scope.program
    parser = scope.node.input("ai_outputParser") if scope.node.get("hasOutputParser") else None
    if parser is not None and parser.kind == "outputParserAutofixing":
        program.ported(parser, "the agent's own model corrects an answer that does not fit")
        parser = parser.input("ai_outputParser")
    if parser is None:
        return []
    try:
        if parser.kind != "outputParserStructured":
            raise Untranslatable
        schema_scope = Scope(program, parser)
        schema = program.constant(f"{label(scope.node)}_output", schema_scope.data(schema_of(parser)))
        program.ported(parser, f"structured output, checked against {schema}")
    except Untranslatable:
        task = "return the JSON Schema of the agent's answer"
        schema = program.stub(parser, program.name_for(parser), "dict[str, Any]", task).call()
    return [call("n8n.StructuredOutput", schema)]


def _note_differences(scope: Scope) -> None:
    node, program = scope.node, scope.program
    if _style(node) == "sqlAgent":
        program.hazard(node, "n8n's SQL agent brings its own database tools; this one has none until you add them")
    elif _style(node) not in ("toolsAgent", "openAiFunctionsAgent"):
        program.hazard(
            node, f"was a {_style(node)}; it now uses the model's own tool calling, without n8n's wrapper prompt"
        )
    if node.get("options.returnIntermediateSteps"):
        program.hazard(node, "run() returns no intermediateSteps; invoke the built agent to see its messages")
    if node.get("options.maxTokensFromMemory"):
        program.hazard(node, "maxTokensFromMemory is not carried over; add tokens= to the Window")
    for feeder in node.feeders():
        if not feeder.is_trigger and not feeder.passes_items_on:
            program.hazard(node, f'its item comes from "{feeder.name}": pass what that node gave')
    if node.disabled:
        program.hazard(node, "is disabled in n8n")
    if not node.parameters and not any(each.parameters for each in program.workflow.nodes.values()):
        program.hazard(node, "no node of the export has any parameters, so the program has only n8n's defaults")
