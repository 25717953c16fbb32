"""Memory nodes: where a conversation is kept, under which key, and how much of it is sent."""

import json
from dataclasses import dataclass, field

from langchain_memtools.interop.n8n.porter import agent_memory, expressions
from langchain_memtools.interop.n8n.porter.functions import Code, FunctionWriter
from langchain_memtools.interop.n8n.porter.program import Function, Program
from langchain_memtools.interop.n8n.porter.source import call
from langchain_memtools.interop.n8n.porter.workflow import N8nNode

# The first versions with a window, with a choice of session id, and with the node's name in the session id.
_VERSIONS = {
    "memoryPostgresChat": (1.1, 1, 1.4),
    "memoryRedisChat": (1.3, 1.2, 1.6),
    "memoryBufferWindow": (1, 1.2, 1.4),
    "memoryMongoDbChat": (1, 1, 1.1),
}
_OTHER_VERSIONS = (1, 1.2, 99)
_DATABASES = {"memoryPostgresChat": "Postgres", "memoryRedisChat": "Redis"}


@dataclass
class PortedMemory:
    settings: dict[str, str] = field(default_factory=lambda: {"history": "n8n.no_history"})
    """Arguments of `create_memory_agent`."""
    ids: dict[str, str] = field(default_factory=dict)
    """Arguments of `n8n.AgentRun`."""


def port_memory(
    program: Program, node: N8nNode | None, main: N8nNode | None, is_sub_agent: bool, model: str
) -> PortedMemory:
    """`main` is the memory of the agent behind `run`. `model` is the source of this agent's chat model."""
    if node is None:
        return PortedMemory()
    writer = FunctionWriter(program, node)
    if node.kind in agent_memory.CHAT_KINDS:
        ids = {"session_id": agent_memory.session_id(writer), "user_id": agent_memory.owner(writer)}
        return PortedMemory(agent_memory.chat_settings(writer, model), ids)
    session = _session_id(writer)
    strategy, window = _window(writer)
    # An agent tells conversations apart by their ids alone, where n8n also has tables and nodes.
    is_own_buffer = is_sub_agent and node.kind not in _DATABASES and node is not main
    is_apart = main is not None and (is_own_buffer or _place(node) != _place(main))
    suffix = writer.plain(f"__{node.name}")
    if is_apart:
        session = f"{session} + {suffix}"
    elif is_sub_agent and main is not None:
        program.hazard(node, "under its caller's session key, a sub-agent neither reads nor writes this conversation")
    if node.kind in _DATABASES:
        history = program.once(node, lambda: _history(writer, window))
        opened = history.call(f"session_id.removesuffix({suffix})" if is_apart else "session_id")
        make = f"lambda session_id: {opened}" if history.context or is_apart else history.name
        settings = {"store": "store", "history": f"None if store else {make}"}
    else:
        settings = {"store": f"store or {_own_store(writer, window)}"}
    return PortedMemory({**settings, "strategy": strategy}, {"session_id": session})


def transcript(program: Program, node: N8nNode) -> str:
    """The body of a function that returns the conversation in the memory of the agent behind `run`."""
    writer = FunctionWriter(program, node)
    if node.kind in agent_memory.CHAT_KINDS:
        user = f"({agent_memory.store_source(writer)}).user({agent_memory.owner(writer)})"
        return f"return {user}.session({agent_memory.session_id(writer)}).transcript()"
    _, window = _window(writer)
    key = f"session_id = {_session_id(writer)}\n"
    if node.kind not in _DATABASES:
        return f"{key}return (store or {_own_store(writer, window)}).session(session_id).transcript()"
    history = program.once(node, lambda: _history(writer, window)).call("session_id")
    return f"{key}return store.session(session_id).transcript() if store else {history}.messages"


def _is_from_input(node: N8nNode) -> bool:
    has_choice = node.version >= _VERSIONS.get(node.kind, _OTHER_VERSIONS)[1]
    return has_choice and node.choice("sessionIdType", "fromInput") == "fromInput"


def _has_suffix(node: N8nNode) -> bool:
    return _is_from_input(node) and node.version >= _VERSIONS.get(node.kind, _OTHER_VERSIONS)[2]


def _table(node: N8nNode) -> str:
    table = node.choice("tableName", "n8n_chat_histories")
    return node.get("tableName") if "{{" in table else table.lower()


def _place(node: N8nNode) -> tuple[str, ...]:
    return node.kind, node.credential(), _table(node), node.name if _has_suffix(node) else ""


def _session_id(writer: FunctionWriter) -> str:
    node = writer.node
    default = "chat_history" if node.version == 1 and not node.get("sessionIdType") else ""
    key = "" if _is_from_input(node) else node.get("sessionKey") or node.get("sessionId", default)
    if _is_from_input(node) and writer.program.bridge is not None:
        key = _with_the_chats_session(writer)
    return expressions.key(writer, key, "session key", "n8n.session_key")


def _with_the_chats_session(writer: FunctionWriter) -> str:
    """If the item has lost its sessionId on the way to the agent, n8n takes the Chat Trigger's."""
    for agent in writer.program.workflow.agents_using(writer.node):
        chat = next((node for node in agent.upstream() if node.kind == "chatTrigger"), None)
        if chat is not None and agent.feeders() != [chat]:
            return f"={{{{ $json.sessionId || $({json.dumps(chat.name)}).first().json.sessionId }}}}"
    return ""


def _window(writer: FunctionWriter) -> tuple[str, str]:
    """The strategy, and the same in words."""
    has_window = writer.node.version >= _VERSIONS.get(writer.node.kind, _OTHER_VERSIONS)[0]
    length = expressions.numeric(writer, "contextWindowLength", 5) if has_window else 0
    if isinstance(length, Code):
        return call("n8n.context_window", length.source), "a window set by an expression"
    if not length or length < 1:
        writer.program.hazard(writer.node, "has no window, so every turn sends the whole conversation")
        return "Everything()", "the whole conversation"
    return f"Window(messages={2 * int(length)})", f"the last {2 * int(length)} messages"


def _history(writer: FunctionWriter, window: str) -> Function:
    program, node = writer.program, writer.node
    database = _DATABASES[node.kind]
    settings: dict[str, str | None] = {}
    if database == "Postgres":
        table = expressions.text(writer, _table(node), "table")
        settings["table"] = table.source
        place = f"table {table.constant_text or 'named by an expression'}"
    else:
        ttl = expressions.number_source(writer, "sessionTTL", 0)
        settings["ttl"] = None if ttl == "0" else ttl
        place = "lists" + (f" that expire after {ttl} seconds" if ttl and ttl != "0" else "")
    if _has_suffix(node):
        settings["node_name"] = writer.plain(node.name)
    program.ported(node, f"n8n's own {database} {place}; sends {window}")
    body = f"return {call('N8nChatHistory', program.database_url(node, database), 'session_id', **settings)}"
    return program.function(program.name_for(node), "N8nChatHistory", body, ["session_id: str"])


def _own_store(writer: FunctionWriter, window: str) -> str:
    program, node = writer.program, writer.node
    if node.kind != "memoryBufferWindow":
        program.ported(node, f"conversations in a MemoryStore; sends {window}")
        program.hazard(node, f"what {node.kind} holds is not read: conversations start again in MEMTOOLS_URL")
        return agent_memory.lasting_store(program).call()
    program.ported(node, f"conversations in this process; sends {window}")
    program.hazard(node, "conversations last only as long as the process; pass store= to keep them")
    return program.constant("simple_memory", 'MemoryStore(":memory:")')
