"""Real exports, from the folder n8n-workflows in MEMTOOLS_TEST_DATA."""

import os
from pathlib import Path

import pytest

from langchain_memtools import MemoryStore
from testkit.models import ScriptedModel
from testkit.workflows import load, ruff_complaints

DATA = os.environ.get("MEMTOOLS_TEST_DATA")
EXPORTS = sorted(Path(DATA, "n8n-workflows").glob("*.json")) if DATA else []


@pytest.mark.skipif(not DATA, reason="MEMTOOLS_TEST_DATA is not set")
@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_an_export_ports_and_its_second_turn_sees_the_first(path):
    program = load(path)
    assert ruff_complaints(program.ported.code, formatted=True) == ""
    model = ScriptedModel(["Hello, Ann.", "You are Ann.", "I do not know."])
    turns = [("s1", "My name is Ann."), ("s1", "Who am I?"), ("s2", "And who am I?")]
    with MemoryStore(":memory:") as store:
        answers = [program.run({"chatInput": text, "sessionId": id}, model=model, store=store) for id, text in turns]
    assert answers[1] == {"output": "You are Ann."}
    second, stranger = ("\n".join(message.text for message in request) for request in model.requests[1:])
    assert second.index("My name is Ann.") < second.index("Hello, Ann.") < second.index("Who am I?")
    is_reported = any("all users share one memory" in note.text for note in program.ported.report.hazards)
    assert ("My name is Ann." in stranger) == is_reported
