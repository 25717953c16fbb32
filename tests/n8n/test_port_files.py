"""Exports as people save them, and files that are not exports."""

import json
from pathlib import Path
from runpy import run_path

import pytest

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.porter import workflow
from langchain_memtools.n8n import port
from testkit.models import ScriptedModel, calls
from testkit.workflows import agent, export, node, step

WORKFLOW = export(
    agent(node("memoryPostgresChat", "Memory", 1.3), options={"systemMessage": "Réponds.\nSois bref."}),
    name="Help desk",
    id="w1",
)
TEXT = json.dumps(WORKFLOW, indent=2, ensure_ascii=False)
PASTED = {"nodes": WORKFLOW["nodes"], "connections": WORKFLOW["connections"], "pinData": {}, "meta": {}}
NO_AGENT = export(step("set", "Set"), name="Other")


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        json.dumps([WORKFLOW]).encode(),
        json.dumps([NO_AGENT, WORKFLOW]).encode(),
        json.dumps(PASTED).encode(),
        json.dumps({"data": [WORKFLOW], "nextCursor": None}).encode(),
        json.dumps({"workflow": WORKFLOW}).encode(),
    ],
    ids=["bom", "utf-16", "crlf", "list", "list with another", "pasted", "api", "template"],
)
def test_every_way_of_saving_gives_the_same_result(saved, tmp_path):
    path = tmp_path / "workflow.json"
    path.write_bytes(saved)
    assert port(path) == port(str(path)) == port(WORKFLOW)


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2", b"\x89PNG\r\n\xff", b"[]", b"null", b'"text"', b'{"nodes": 3}', b"[" * 100_000,
     TEXT[:90].encode(), b'{"nodes": [{"name": "a", "type": "circle"}]}'],
    ids=range(10),
)  # fmt: skip
def test_a_file_that_is_not_a_workflow_gets_one_line(content, tmp_path):
    path = tmp_path / "other.json"
    path.write_bytes(content)
    with pytest.raises(InvalidInput, match=r"\A\S+other\.json is not an n8n workflow: [^\n]*\Z"):
        port(path)


def test_a_missing_file_and_a_workflow_with_no_agent_say_so(tmp_path):
    with pytest.raises(InvalidInput, match=r"Cannot read .*: No such file"):
        port(tmp_path / "absent.json")
    with pytest.raises(InvalidInput, match="no AI Agent node"):
        port(NO_AGENT)


def test_limits_are_named():
    with pytest.raises(InvalidInput, match="limit of 20 MB"):
        port(TEXT.encode() + b" " * workflow.MAX_BYTES)
    with pytest.raises(InvalidInput, match="limit of 2000 nodes"):
        port(export(agent(), *(step("set", f"Set {n}") for n in range(workflow.MAX_NODES))))


def test_of_several_workflows_the_first_is_ported_and_the_others_are_named():
    several = [WORKFLOW, export(agent(name="Seller"), name="Shop")]
    assert port(several).code == port(WORKFLOW).code
    assert "'Shop'" in port(several).report.hazards[-1].text
    assert "def build_seller(" in port(several, workflow="Shop").code
    with pytest.raises(InvalidInput, match="'Help desk', 'Shop'"):
        port(several, workflow="Sho")


def test_stale_connections_and_disabled_nodes_are_left_out():
    source = export(agent({**node("toolCalculator", "Calculator"), "disabled": True}))
    source["connections"]["Deleted"] = {"ai_tool": [[{"node": "Agent"}], None, []]}
    source["connections"]["Agent"] = {"main": [[{"node": "Deleted"}]]}
    assert port(source).code == port(export(agent())).code


def test_the_result_is_the_code_and_a_report_that_is_json():
    result = port(export(agent(step("webhook", "Hook"), node("toolCode", "Clock", 1.2))))
    assert str(result) == result.code
    report = json.loads(json.dumps(result.report.to_dict()))
    assert [note["node"] for note in report["todo"]] == ["Clock"]
    assert report["not_ported"] == ["Hook"]
    assert list(report["environment"]) == ["OPENAI_API_KEY"]
    assert "Left to do\n  - Clock: fill in clock()" in str(result.report)


def test_a_program_from_the_first_release_still_runs():
    run = run_path(str(Path(__file__).parent / "programs/ported_by_0_1_0.py"))["run"]
    model = ScriptedModel([calls("Shout", query="a"), calls("Calculator", input="2+2"), *['{"total": 4}'] * 2])
    for text in ("One", "Two"):
        assert run({"sessionId": "s1", "chatInput": text, "name": "Ann"}, model) == {"output": {"total": 4}}
    sent = [message.text for message in model.requests[-1]]
    assert [sent[0], sent[1], sent[5], sent[-1]] == ["Help Ann.", "One", "4", "Two"]
