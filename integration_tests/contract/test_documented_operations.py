"""Runs the manual's table of Redis Agent Memory's operations, row by row."""

import re
from pathlib import Path

from langchain_core.messages import HumanMessage

from integration_tests.contract.support import echo_model, ids, texts

PAGE = Path(__file__).parents[2] / "docs" / "long-term-memory.md"


def test_each_documented_call_does_what_its_operation_does(open_store):
    store = open_store(model=echo_model())
    ann, chat = store.user("ann"), store.user("ann").session("s1")
    ann.remember("Has a cat", "cat")

    def collections():
        return {one.name: one for one in ann.collections.list()}

    outcomes = {
        "longTermMemory create": lambda memory: memory == ann.get("m"),
        "longTermMemory search": lambda hits: ids(hits) == ["m"],
        "longTermMemory getAll": lambda page: ids(page) == ["m"],
        "longTermMemory get": lambda memory: memory.text == "Likes tea",
        "longTermMemory getSources": lambda sources: sources == [],
        "longTermMemory update": lambda _: ann.get("m").topics == ["drink"],
        "longTermMemory move": lambda _: ids(ann.list("notes")) == ["m"],
        "longTermMemory delete": lambda _: ids(ann.list()) == ["cat"],
        "session addEvent": lambda _: texts(chat.transcript()) == ["Hello"],
        "session get": lambda events, summary: (events[0].author, summary) == ("ann", None),
        "session getAll": lambda sessions: ids(sessions) == ["s1"],
        "session deleteEvent": lambda _: chat.transcript() == [],
        "session delete": lambda _: ann.sessions() == [],
        "namespace create": lambda own, shared: (own.user_id, shared.user_id) == ("ann", None),
        "namespace get": lambda collection: collection.parent == "notes",
        "namespace getAll": lambda found: [one.name for one in found] == ["knowledge", "notes", "work"],
        "namespace update": lambda _: collections()["job"].archived,
        "namespace delete": lambda _: "job" not in collections(),
        "summaryView create": lambda view: view.group_by == ["user", "kind"],
        "summaryView get": lambda view: view.instructions == "Describe them.",
        "summaryView getAll": lambda views: [view.name for view in views] == ["v"],
        "summaryView update": lambda _: store.views.get("v").max_age == 86400,
        "summaryView refresh": lambda _: ann.view("v", kind="semantic").status == "ready",
        "summaryView getResult": lambda result: "Has a cat" in result.text,
        "summaryView delete": lambda _: store.views.list() == [],
    }
    names, resource = {"store": store, "ann": ann, "chat": chat, "HumanMessage": HumanMessage}, None
    table = PAGE.read_text().partition("| Resource | Operation | Call |")[2]
    for named, operation, calls in re.findall(r"^\| (\w*) ?\| (\w+) \| (.*) \|$", table, re.MULTILINE):
        resource = named or resource
        results = [eval(call, names) for call in re.findall(r"`(.*?)`", calls)]
        assert outcomes.pop(f"{resource} {operation}")(*results), calls
    assert not outcomes
