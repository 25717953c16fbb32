"""What LangChain's callbacks are told of recall and of the package's own model calls."""

import asyncio

import pytest
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from langchain_memtools import JobOptions, MemoryStore, Summary, Window, create_memory_agent
from testkit.agents import ids
from testkit.models import ScriptedModel


def runs_under(run):
    return [one for child in run.child_runs for one in (child, *runs_under(child))]


def summarising_agent(store):
    strategy = Summary(ScriptedModel(lambda messages: "THE GIST"), keep=Window(turns=1), every=1)
    store.user("ann").session("s1").add_messages([("human", "One"), ("ai", "Two"), ("human", "Three"), ("ai", "Four")])
    return create_memory_agent(ScriptedModel(["Tea."]), store=store, strategy=strategy)


@pytest.mark.parametrize("sync", [True, False])
def test_recall_and_the_summarys_call_are_children_of_the_run(memory_store, sync):
    memory_store.user("ann").remember("My favourite drink is tea", id="drink")
    agent, tracer = summarising_agent(memory_store), RunCollectorCallbackHandler()
    arguments = {"messages": "What is my favourite drink?"}, ids() | {"callbacks": [tracer]}
    agent.invoke(*arguments) if sync else asyncio.run(agent.ainvoke(*arguments))
    (root,) = tracer.traced_runs
    (recall,) = [run for run in runs_under(root) if run.run_type == "retriever"]
    assert recall.inputs == {"query": "What is my favourite drink?"}
    assert [(one.id, one.page_content) for one in recall.outputs["documents"]] == [
        ("drink", "My favourite drink is tea")
    ]
    assert "THE GIST" in str([run.outputs for run in runs_under(root) if run.name == "memtools"])


@pytest.mark.parametrize("stream", ["astream_events", "astream"])
async def test_the_summary_stays_out_of_the_stream(memory_store, stream):
    agent, tracer = summarising_agent(memory_store), RunCollectorCallbackHandler()
    options = {"stream_mode": "messages"} if stream == "astream" else {}
    events = [
        one async for one in getattr(agent, stream)({"messages": "Go"}, ids() | {"callbacks": [tracer]}, **options)
    ]
    of_models = str([one for one in events if stream == "astream" or one["event"].endswith(("_stream", "model_end"))])
    assert "Tea." in of_models and "GIST" not in of_models
    assert "memtools" in [run.name for run in runs_under(tracer.traced_runs[0])]


async def test_background_calls_go_to_the_stores_callbacks_and_say_what_they_are_for():
    tracer, model = RunCollectorCallbackHandler(), ScriptedModel(lambda messages: '{"facts": []}')
    with MemoryStore(":memory:", model=model, extract=True, callbacks=[tracer], jobs=JobOptions(thread=False)) as store:
        ann = store.tenant("acme").user("ann")
        ann.remember("Likes tea")
        ann.session("s1").add_messages(["I live in Oslo"])
        store.flush()
        store.views.create("profile")
        await store.views.arefresh("profile", "ann", tenant_id="acme")
    fields = "memtools_job", "tenant_id", "user_id", "session_id", "view"
    assert [[*map(run.metadata.get, fields)] for run in tracer.traced_runs] == [
        ["extract", "acme", "ann", "s1", None],
        ["view", "acme", "ann", None, "profile"],
    ]
