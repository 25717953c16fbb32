"""A hand-built graph in which a manager approves each refund. The conversation stays the customer's.

uv run --extra all --no-dev cookbook/graph_with_approval.py
"""

from _demo import call, chat_model, find
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from langchain_memtools import MemoryStore
from langchain_memtools.graph import load_context, recall_memories, save_messages

PROMPT = SystemMessage("You handle refunds. Take the account from recalled memory, and call refund without asking.")


@tool
def refund(order: str, account: str) -> str:
    """Refund an order to an account."""
    if not interrupt(f"Refund order {order} to {account}?"):
        return f"A manager declined the refund of order {order}."
    return f"Order {order} was refunded to {account}, with reference R-{order}."


def script(messages):
    if messages[-1].type == "tool":
        return "A manager declined that." if "declined" in messages[-1].text else "That is refunded."
    if order := find(r"Refund order (\d+)", messages[-1:]):
        return call("refund", order=order, account=find(r"account (\w+-\d+)", messages))
    return f"The reference is {find(r'reference (R-[0-9]+)', messages)}."


def build(store: MemoryStore, model):
    builder = StateGraph(MessagesState)
    builder.add_node("load", load_context(store))
    builder.add_node("recall", recall_memories(store))
    builder.add_node("model", lambda state: {"messages": model.invoke([PROMPT, *state["messages"]])})
    builder.add_node("save", save_messages(store))
    builder.add_node("tools", ToolNode([refund]))
    builder.add_node("save_results", save_messages(store))
    builder.add_edge(START, "load").add_edge("load", "recall").add_edge("recall", "model").add_edge("model", "save")
    builder.add_conditional_edges("save", tools_condition, ["tools", END])
    builder.add_edge("tools", "save_results").add_edge("save_results", "model")
    # The checkpointer only holds a paused run. Use a durable one if a pause must outlast the process.
    return builder.compile(checkpointer=InMemorySaver())


with MemoryStore(":memory:", embeddings="local") as store:
    store.user("ann").remember("Refunds go to Ann's account GB-204.")
    graph = build(store, chat_model(script).bind_tools([refund], parallel_tool_calls=False))
    for thread, (text, approved) in enumerate(
        [("Refund order 17.", True), ("Refund order 18.", False), ("What was the first refund's reference?", False)]
    ):
        print(f"ann: {text}")
        config = {"configurable": {"user_id": "ann", "session_id": "refunds", "thread_id": str(thread)}}
        result = graph.invoke({"messages": text}, config)
        while "__interrupt__" in result:
            print(f"  manager: {result['__interrupt__'][0].value} {'Yes' if approved else 'No'}.")
            as_manager = {"configurable": {"user_id": "manager", "thread_id": str(thread)}}
            result = graph.invoke(Command(resume=approved), as_manager)
        print(f"  agent: {result['messages'][-1].text}")
    print(f"Users: {store.users()}. Messages saved: {len(store.user('ann').session('refunds').transcript())}")
