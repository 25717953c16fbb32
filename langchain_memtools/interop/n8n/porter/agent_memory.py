"""The Redis Agent Memory nodes. A `MemoryStore` takes the place of that service."""

from langchain_memtools.interop.n8n.porter import expressions
from langchain_memtools.interop.n8n.porter.arguments import declared_in
from langchain_memtools.interop.n8n.porter.functions import Code, FunctionWriter
from langchain_memtools.interop.n8n.porter.program import Function, Program
from langchain_memtools.interop.n8n.porter.source import call
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode

CHAT_KINDS = ("redisAgentChatMemory", "redisAgentMemoryChatMemory")
OWNER_PARAMETERS = ("ownerId", "actorId", "filters.ownerId")


def lasting_store(program: Program) -> Function:
    def make() -> Function:
        url = program.variable("MEMTOOLS_URL", "where memories are kept (default: the file memtools.db)")
        body = f'return MemoryStore(os.getenv({url}, "memtools.db"))'
        return program.function(program.name("memory_store"), "MemoryStore", body, cached=True)

    return program.once("lasting store", make)


def store_source(writer: FunctionWriter) -> str:
    warning = "what Redis Agent Memory holds is not copied: memories start again in MEMTOOLS_URL"
    if not any(note.text == warning for note in writer.program.report.hazards):
        writer.program.hazard(writer.node, warning)
    return f"store or {lasting_store(writer.program).call()}"


def session_id(writer: FunctionWriter) -> str:
    return expressions.key(writer, writer.node.get("sessionId", ""), "session key", "n8n.session_key")


def _written_owner(node: N8nNode) -> object:
    return next(filter(None, map(node.get, OWNER_PARAMETERS)), "")


def owner(writer: FunctionWriter) -> str:
    """The node's owner. A node with none, or whose owner a model chose, gets that of the agent's chat memory."""
    node, program = writer.node, writer.program
    written = _written_owner(node)
    if any(declared_in(written)):
        program.hazard(node, "in n8n the model chooses whose memories it uses; here the program does")
        written = ""
    if not written:
        memories = (agent.input("ai_memory") for agent in program.workflow.agents_using(node))
        node = next((memory for memory in memories if memory and memory.kind in CHAT_KINDS), node)
        written = "" if node is writer.node else _written_owner(node)
    return expressions.key(FunctionWriter(program, node), written or "={{ $json.userId }}", "owner", "n8n.owner")


def chat_settings(writer: FunctionWriter, model: str) -> dict[str, str]:
    node, program = writer.node, writer.program
    size = expressions.numeric(writer, "options.windowSize", 50)
    strategy = (
        f"n8n.context_window({size.source})" if isinstance(size, Code) else f"Window(messages={2 * int(size or 50)})"
    )
    if node.get("options.includeSummary", True):
        strategy = call("Summary", model, keep=strategy)
    recalls = bool(node.get("recallLongTermMemories"))
    program.ported(node, "each user's conversations in a MemoryStore" + (", with recall" if recalls else ""))
    program.hazard(
        node, "the service also draws memories from conversations; for that, give the store model= and extract=True"
    )
    for setting in ("recallQuery", "recallLimit", "options.namespaceId", "options.summaryViewId"):
        program.ignore(node, setting)
    return {"store": store_source(writer), "strategy": strategy, "recall": repr(recalls)}


def operation(writer: FunctionWriter) -> str:
    """The body of the function for a tool or an action node. Raises `Untranslatable` for other operations."""
    node = writer.node

    def given(path: str, reader: str = "n8n.text") -> str | None:
        if node.get(path) in (None, ""):
            return None
        value = expressions.value(writer, node.get(path), path.rpartition(".")[2])
        return value.as_text if reader == "n8n.text" else call(reader, value.source)

    def needed(path: str) -> str:
        if (source := given(path)) is None:
            raise Untranslatable
        return source

    def fields(group: str) -> dict[str, str | None]:
        return {
            "collection": given(f"{group}.namespaceId"),
            "kind": given(f"{group}.memoryType"),
            "topics": given(f"{group}.topics", "n8n.comma_list"),
            "session_id": given(f"{group}.sessionId"),
        }

    limit = expressions.number_source(writer, "limit", 50)
    match node.choice("resource", "longTermMemory"), node.choice("operation", "search"):
        case "longTermMemory", "search":
            least = expressions.number_source(writer, "options.similarityThreshold")
            hits = call("user.recall", needed("query"), k=limit, min_similarity=least, **fields("options"))
            result = f'[hit.memory.to_dict() for hit in {hits}] or {{"message": "No memories matched"}}'
        case "longTermMemory", "getAll":
            result = f"[memory.to_dict() for memory in {call('user.list', **fields('filters'))}]"
            result += "" if node.get("returnAll") is True else f"[:{limit}]"
        case "longTermMemory", "create":
            memory_id = given("additionalFields.memoryId")
            result = call("user.remember", needed("text"), id=memory_id, **fields("additionalFields")) + ".to_dict()"
        case "longTermMemory", "get":
            result = f"n8n.find_memory(user, {needed('memoryId')}).to_dict()"
        case "longTermMemory", "delete":
            result = f"n8n.forget_memory(user, {needed('memoryId')})"
        case "longTermMemory", "update" | "move" as action:
            changes = {"text": given("updateFields.text"), **fields("updateFields")}
            changes = {"collection": needed("namespaceId")} if action == "move" else changes
            result = call("n8n.change_memory", "user", needed("memoryId"), **changes)
        case "longTermMemory", "getSources":
            result = f"n8n.memory_sources(user, {needed('memoryId')})"
        case "session", "get":
            messages = f"user.session({needed('sessionId')}).transcript()"
            result = f'[{{"role": turn.type, "text": turn.text}} for turn in {messages}]'
        case "session", "delete":
            result = f"user.session({needed('sessionId')}).delete()"
        case "session", "addEvent":
            result = call(
                "n8n.add_event", f"user.session({needed('sessionId')})", given("role") or '"USER"', needed("text")
            )
        case "session", "deleteEvent":
            result = f"user.session({needed('sessionId')}).delete_message({needed('eventId')})"
        case _:
            raise Untranslatable
    return f"user = ({store_source(writer)}).user({owner(writer)})\nreturn {result}"
