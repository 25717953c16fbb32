"""A store with some of everything in it, and all that can be seen of a store from outside."""

import json

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_memtools import JobOptions, MemoryStore, Summary, Window
from langchain_memtools.conversations.codec import draft_of
from langchain_memtools.graph import GraphStore
from langchain_memtools.store.internals import runtime_of, writer_of
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel

ODD = "nul\x00 half\ud83d 仓库 \u2028"


def open_store(url=":memory:", **options) -> MemoryStore:
    return MemoryStore(url, **{"embeddings": WordEmbeddings(), "jobs": JobOptions(thread=False), **options})


def _extractor(messages) -> str:
    said = messages[-1].text
    facts = [{"text": text, "evidence": ["m1"]} for text in ("Drinks green tea", "Keeps bees") if text in said]
    return json.dumps({"facts": facts}) if "Reply with JSON alone" in messages[0].text else "A short summary."


def filled_store(url=":memory:", **options) -> MemoryStore:
    store = open_store(url, model=ScriptedModel(_extractor), extract=True, **options)
    ann = store.user("ann")
    ann.remember("Room B2", id="room", metadata={"floor": 2, ODD: ODD}, topics=["work"], source="handbook.pdf")
    ann.update("room", "Room C4")
    ann.remember("Parking ends soon", id="parking", collection="notes", ttl=3600, kind="episodic")
    ann.collections.create("old", parent="notes")
    ann.remember("Archived fact", id="kept", collection="old")
    ann.collections.update("old", archive=True)
    store.user(ODD).remember(ODD, id=ODD, collection=ODD)
    store.shared.remember("The office opens at nine", id="hours")

    chat = ann.session("s1", ttl=3600)
    chat.add_messages([HumanMessage("a slip", id="slip")], at="2024-03-01", extract=False)
    call = AIMessage("", tool_calls=[{"name": "stock", "args": {"sku": ODD}, "id": "c1"}])
    result = ToolMessage("none", tool_call_id="c1", name="stock", status="error", artifact={"raw": b"\x00\xff"})
    chat.add_messages([HumanMessage("Drinks green tea"), call, result, AIMessage("Noted")], at="2024-03-02")
    # Two runs at once: their messages alternate in storage, and read back as two whole turns.
    for turn, key, message in [("a", "0", HumanMessage("one")), ("b", "0", HumanMessage("two")),
                               ("a", "1", AIMessage("first")), ("b", "1", AIMessage("second"))]:  # fmt: skip
        writer_of(chat).append(turn, [draft_of(key, message)])
    chat.add_messages([AIMessage("another slip", id="last")])
    chat.delete_message("slip")
    chat.delete_message("last")
    chat.summarize(Summary(runtime_of(store).model, keep=Window(turns=1), every=1))
    ann.session("s2").add_messages([HumanMessage("Keeps bees")])
    for author in ("ann", "bob"):
        store.session("team").add_messages([HumanMessage(f"{author} was here")], author=author)
    store.flush()
    ann.forget(next(memory.id for memory in ann.list() if memory.text == "Keeps bees"))
    store.views.create("profile", "Describe the user.")
    store.views.refresh("profile", "ann")
    GraphStore(store).put(("settings",), "theme", {"text": "dark"})
    return store


def everything(store: MemoryStore) -> dict:
    scopes = [store.shared, *map(store.user, store.users())]
    return {
        "views": store.views.list(),
        "graph": [item.dict() for item in GraphStore(store).search(("settings",))],
        **{
            repr(scope): (
                scope.export(),
                scope.collections.list(),
                scope.sessions(),
                [(chat.events(), chat.context(Summary("unused"))) for chat in _chats(scope)],
                [(hit.memory.id, round(hit.similarity or 0, 5)) for hit in scope.recall("green tea room", k=1)],
                scope.user_id and [(hit.id, hit.session_id) for hit in scope.recall_messages("green tea", k=1)],
            )
            for scope in scopes
        },
    }


def _chats(scope) -> list:
    return [scope.session(info.id) for info in scope.sessions()]
