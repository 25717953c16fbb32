"""A hand-built tool-calling graph with the memory nodes."""

from itertools import pairwise

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from langchain_memtools.graph import load_context, recall_memories, save_messages


def memory_graph(
    store,
    model,
    tools=(),
    *,
    before=("load", "recall"),
    each_step=False,
    strategy=None,
    state=MessagesState,
    **compiled,
):
    """It saves once at the end or, with `each_step`, after each reply and each round of tools."""
    builder = StateGraph(state)
    for name in before:
        builder.add_node(name, load_context(store, strategy) if name == "load" else recall_memories(store))
    builder.add_node("model", lambda state: {"messages": [model.invoke(_messages(state))]})
    builder.add_node("tools", ToolNode(tools))
    builder.add_node("save", save_messages(store, strategy))
    for source, target in pairwise([START, *before, "model"]):
        builder.add_edge(source, target)
    if each_step:
        builder.add_node("save_results", save_messages(store))
        for source, target in [("model", "save"), ("tools", "save_results"), ("save_results", "model")]:
            builder.add_edge(source, target)
        builder.add_conditional_edges("save", tools_condition, ["tools", END])
    else:
        builder.add_conditional_edges("model", tools_condition, {"tools": "tools", END: "save"})
        builder.add_edge("tools", "model")
    return builder.compile(**compiled)


def _messages(state):
    return state["messages"] if isinstance(state, dict) else state.messages


def speaking(user="ann", session="s1"):
    return {"configurable": {"user_id": user, "thread_id": session}}
