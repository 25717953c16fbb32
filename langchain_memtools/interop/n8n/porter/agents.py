"""Agent nodes: a builder for each, and the functions that run them."""

from langchain_memtools.interop.n8n.porter import expressions, models, tools
from langchain_memtools.interop.n8n.porter.arguments import Argument
from langchain_memtools.interop.n8n.porter.bridged_workflow import CREDENTIAL
from langchain_memtools.interop.n8n.porter.functions import FunctionWriter
from langchain_memtools.interop.n8n.porter.memory import port_memory
from langchain_memtools.interop.n8n.porter.program import CONTEXT, OPTIONAL_CONTEXT, Program, label
from langchain_memtools.interop.n8n.porter.schemas import is_computed, schema_of, written_schema
from langchain_memtools.interop.n8n.porter.serving import write_served
from langchain_memtools.interop.n8n.porter.source import call, docstring, listed, names_in, unused_name
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode
from langchain_memtools.interop.n8n.runtime.bridge import KEY_VARIABLE, URL_VARIABLE
from langchain_memtools.interop.n8n.runtime.values import number_or

_OLD_INPUTS = {1: "={{ $json.input }}", 1.1: "={{ $json.chat_input }}"}
_CHAT_INPUT = "={{ $json.chatInput }}"
_RUN = "Answers one n8n item. `model` and `store` replace the workflow's own."
_PREPARE = "The agent and its message for one item. `memtools serve` calls this too, so check the caller here."


def port_agents(program: Program) -> None:
    workflow = program.workflow
    main = min(workflow.agents, key=_rank)
    agents = _AgentWriter(program, main)
    program.summary.append(f"The n8n agent '{main.name.strip()}', ported to Python. Call run(item), or serve it.")
    prepared_by: dict[N8nNode, str] = {}
    for agent in [*(other for other in workflow.agents if other is not main), main]:
        run, prepare = (each if agent is main else program.name_for(agent, each + "_{}") for each in ("run", "prepare"))
        prepared_by[agent] = prepare
        body = f"{docstring(_PREPARE)}\nreturn {agents.agent(FunctionWriter(program, agent))}"
        program.write(prepare, OPTIONAL_CONTEXT, "n8n.AgentRun", body)
        body = f"{docstring(_RUN)}\nreturn {call(prepare, *CONTEXT)}.result()"
        program.write(run, OPTIONAL_CONTEXT, "dict[str, Any]", body)
        if program.bridge is not None:
            program.bridge.routes[agent] = unused_name(label(agent), program.bridge.routes.values())
        elif agent is not main:
            program.hazard(agent, f'run() calls only "{main.name.strip()}"; this agent is {run}()')
    if program.bridge is None:
        tools.port_actions(program)
    else:
        _bridge_needs(program, has_tools=bool(program.bridge.tools))
    write_served(program, main, prepared_by)


def _bridge_needs(program: Program, has_tools: bool) -> None:
    program.needs("langchain-memtools[n8n]")
    program.reads(KEY_VARIABLE, f'the token of the Bearer Auth credential "{CREDENTIAL}", which you add to n8n')
    if has_tools:
        program.reads(URL_VARIABLE, "the address of n8n, such as http://127.0.0.1:5678")


def _rank(agent: N8nNode) -> tuple[bool, bool, int]:
    """`run` is the agent that holds the conversation: it has memory, is fed by the chat, and comes early."""
    upstream = agent.upstream()
    is_chat = any(node.kind == "chatTrigger" for node in upstream)
    return agent.input("ai_memory") is None, not is_chat, sum(node.is_agent for node in upstream)


class _AgentWriter:
    def __init__(self, program: Program, main: N8nNode) -> None:
        self._program = program
        self._main_memory = main.input("ai_memory")
        self._started: set[N8nNode] = set()

    def _sub_agent(self, writer: FunctionWriter) -> str:
        if writer.node in self._started:
            raise Untranslatable
        return f'return {self.agent(writer)}.result()["output"]'

    def agent(self, writer: FunctionWriter) -> str:
        """Writes the agent's builder, and returns the call that readies it for one answer."""
        program, node = self._program, writer.node
        self._started.add(node)
        chat_models = node.inputs("ai_languageModel")
        model = f"model or {models.chat_model(program, node, node.input('ai_languageModel'))}"
        memory = port_memory(program, node.input("ai_memory"), self._main_memory, node.kind == "agentTool", model)
        middleware = _structured_output(writer)
        if node.get("needsFallback") and len(chat_models) > 1:
            fallback = models.chat_model(program, node, chat_models[1])
            middleware.append(f"*([] if model else [ModelFallbackMiddleware({fallback})])")
        middleware.append(_model_calls(program, node))
        settings = {
            "system_prompt": _system_prompt(writer),
            "max_iterations": expressions.number_source(writer, "options.maxIterations", 10),
            **memory.settings,
            **(_saved_tool_calls(node) if memory.ids else {}),
            "recall": memory.settings.get("recall", "False"),
            "memory_tools": "False",
            "middleware": listed(middleware),
        }
        agent_tools = tools.port_tools(program, node, self._sub_agent)
        body = f"return {call('create_memory_agent', model, agent_tools, **settings)}"
        builder = program.name_for(node, "build_{}")
        passed = writer.plain_parameters(names_in(body))
        program.write(
            builder, [*OPTIONAL_CONTEXT, *(["*", *passed.values()] if passed else [])], "Runnable[Any, Any]", body
        )
        program.ported(node, f"agent, built by {builder}()")
        _note_differences(writer)
        built = call(builder, *CONTEXT, **{name: name for name in passed})
        steps = "True" if node.get("options.returnIntermediateSteps") else None
        return call("n8n.AgentRun", built, _input(writer), **memory.ids, intermediate_steps=steps)


def _model_calls(program: Program, node: N8nNode) -> str:
    settings = {
        "images": None if node.get("options.passthroughBinaryImages", True) else "False",
        "pdfs": "True" if node.get("options.passthroughBinaryPdfs") else None,
    }
    # Over the bridge, the request that replaces the agent keeps this setting. The bounds are n8n's.
    if node.entry.get("retryOnFail") and not (program.bridge and node.is_agent):
        settings["tries"] = repr(int(min(max(number_or(node.entry.get("maxTries"), 3), 2), 5)))
        settings["wait"] = repr(min(max(number_or(node.entry.get("waitBetweenTries"), 1000), 0), 5000) / 1000)
    return call("n8n.ModelCalls", "item", **settings)


def _style(node: N8nNode) -> str:
    if node.kind != "agent" or node.version >= 2:
        return "toolsAgent"
    return node.choice("agent", "conversationalAgent" if node.version <= 1.5 else "toolsAgent")


def _system_prompt(writer: FunctionWriter) -> str:
    node = writer.node
    if node.kind == "altAiAgent":
        prompt = node.get("systemMessage", "You are a helpful assistant.")
    else:
        has_default = node.kind == "agent" and node.version < 1.9
        prompt = node.get("options.systemMessage", "You are a helpful assistant" if has_default else "")
    return expressions.text(writer, prompt, "prompt", named=True).source


def _input(writer: FunctionWriter) -> str:
    node = writer.node
    if node.kind == "agentTool" and not node.get("text"):
        return writer.argument(Argument("input", "What to ask of the agent")).source
    if node.kind == "altAiAgent":
        written = node.get("text", _OLD_INPUTS[1])
    elif node.kind == "agentTool" or node.version <= 1.2 or node.choice("promptType") == "define":
        written = node.get("text") or _OLD_INPUTS.get(node.version, _CHAT_INPUT)
    else:
        written = "={{ $json.guardrailsInput }}" if node.choice("promptType") == "guardrails" else _CHAT_INPUT
    return expressions.user_message(writer, written)


def _saved_tool_calls(node: N8nNode) -> dict[str, str]:
    """Each kind of agent remembers as much of its tool calls as it did in n8n."""
    if node.kind == "altAiAgent" and node.get("options.saveToolCallsToMemory", True):
        return {"tool_format": '"text"'}
    return {} if node.kind != "altAiAgent" and node.version >= 3 else {"save_tool_calls": "False"}


def _structured_output(writer: FunctionWriter) -> list[str]:
    program = writer.program
    parser = writer.node.input("ai_outputParser") if writer.node.get("hasOutputParser") else None
    if parser is not None and parser.kind == "outputParserAutofixing":
        program.ported(parser, "the agent's own model corrects an answer that does not fit")
        parser = parser.input("ai_outputParser")
    if parser is None:
        return []
    try:
        schema = _output_schema(FunctionWriter(program, parser), f"{label(writer.node)}_output")
        program.ported(parser, "structured output, checked against its schema")
    except Untranslatable:
        task = "return the JSON Schema of the agent's answer"
        schema = program.stub(parser, program.name_for(parser), "dict[str, Any]", task).call()
    return [call("n8n.StructuredOutput", schema)]


def _output_schema(writer: FunctionWriter, name: str) -> str:
    parser, program = writer.node, writer.program
    if parser.kind == "outputParserItemList":
        program.ignore_options(parser, but=("separator",))
        return program.constant(name, writer.data({"type": "array", "items": {"type": "string"}}))
    if parser.kind != "outputParserStructured":
        raise Untranslatable
    written, is_example = written_schema(parser)
    if not is_computed(written):
        return program.constant(name, writer.data(schema_of(program, parser)))
    data = call("n8n.from_json", expressions.value(writer, written, "schema").source)
    return call("n8n.example_schema", data, all_required=repr(parser.version >= 1.3)) if is_example else data


def _note_differences(writer: FunctionWriter) -> None:
    node, program = writer.node, writer.program
    if _style(node) == "sqlAgent":
        program.hazard(node, "n8n's SQL agent brings its own database tools; this one has none until you add them")
    elif _style(node) not in ("toolsAgent", "openAiFunctionsAgent"):
        program.hazard(
            node, f"was a {_style(node)}; it now uses the model's own tool calling, without n8n's wrapper prompt"
        )
    if node.disabled:
        program.hazard(node, "is disabled in n8n")
    if not node.parameters and not any(each.parameters for each in program.workflow.nodes.values()):
        program.hazard(node, "no node of the export has any parameters, so the program has only n8n's defaults")
