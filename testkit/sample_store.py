"""A made-up travel assistant's store, with something for every page of the inspector."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_memtools import Fact, JobOptions, MemoryStore, create_memory_agent
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
ALLERGY = "I'm allergic to shellfish, so please keep that in mind for any restaurant."
_EXCHANGES = {
    "lisbon": [
        ("We land in Lisbon on 12 May and stay for four nights.", "Noted: Lisbon, 12 to 16 May."),
        (f"Two of us are travelling. {ALLERGY}", "Understood. I'll check every menu before I suggest a place."),
        ("Our hotel is in Alfama, and we'd rather walk to dinner.", "Most of Alfama is within 15 minutes on foot."),
    ],
    "porto": [
        ("How was the weather in Porto last week?", "Mild, with rain on two days."),
        ("The restaurant in Porto was too loud. I like a quiet dinner.", "Sorry about that. Quiet places from now on."),
    ],
}


def _facts(utterances, known):
    return [Fact("Is allergic to shellfish", [one.label]) for one in utterances if ALLERGY in one.text]


def _raise(_):
    raise ConnectionError("The provider did not answer.")


def sample_store(url=":memory:", **options) -> MemoryStore:
    """The user "ann" has it all. Her view has failed, as has the job that was to refresh it."""
    jobs = JobOptions(thread=False, attempts=1, backoff=0)
    options = {"embeddings": WordEmbeddings(256), "model": ScriptedModel(_raise), "jobs": jobs} | options
    store = MemoryStore(url, extract=_facts, **options)
    ann = store.user("ann")
    ann.remember("Prefers a window seat", id="seat", topics=["flights"], metadata={"airline": "any"})
    ann.update("seat", "Prefers an aisle seat on long flights")
    ann.remember("Spends up to 60 euros on dinner", id="budget", collection="money", source="profile-form.pdf")
    store.shared.remember("A restaurant booking can be cancelled up to two hours before dinner", collection="faq")
    store.tenant("acme").user("bob").remember("Flies from Oslo", id="home")

    for day, (session, exchanges) in enumerate(_EXCHANGES.items(), 2):
        messages = [
            message
            for place, (said, reply) in enumerate(exchanges)
            for message in (HumanMessage(said, id=f"{session}-{place}"), AIMessage(reply))
        ]
        ann.session(session).add_messages(messages, at=f"2026-04-0{day}T09:30:00+00:00")
    chat = ann.session("lisbon")
    chat.update(title="Four nights in Lisbon")
    chat.add_messages([HumanMessage("Is there a night train to Madrid?", id="train"), AIMessage("Not at present.")])
    chat.rewind("train")
    picture = {"type": "image", "base64": PNG, "mime_type": "image/png"}
    chat.add_messages(
        [
            HumanMessage([{"type": "text", "text": "Which tram is this?"}, picture], id="tram"),
            AIMessage("", tool_calls=[{"name": "timetable", "args": {"line": 28}, "id": "call-1"}]),
            ToolMessage("Line 28 runs every 11 minutes.", tool_call_id="call-1", name="timetable"),
            AIMessage("That is tram 28. It runs every 11 minutes."),
        ]
    )
    agent = create_memory_agent(ScriptedModel(_raise), store=store)
    with pytest.raises(ConnectionError):
        agent.invoke({"messages": ["Book two tickets"]}, {"configurable": {"user_id": "ann", "session_id": "lisbon"}})
    store.views.create("profile", "Describe this traveller in two sentences.")
    store.views.refresh("profile", "ann", wait=False)
    store.flush()
    return store
