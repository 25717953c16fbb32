"""What a port without the bridge tells its reader: stubs, prompts, and what was lost."""

import pytest

from langchain_memtools.n8n import port
from testkit.workflows import agent, chat_trigger, export, load, node, ruff_complaints, step

SECRET = "Zq7TyPed0Secret9Value4Xk2Lm8Np3Rs6"
SHEET = "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms"


def test_a_stub_carries_its_nodes_parameters():
    query = "select *\nfrom orders\nwhere id = {{ $fromAI('id') }}"
    mapping = {
        "mappingMode": "defineBelow",
        "value": {"Name": "={{ $fromAI('attendees0_Attendees_Name') }}"},
        "schema": [{"id": "Name"}],
    }
    document = {"__rl": True, "value": SHEET, "cachedResultName": "Leads", "cachedResultUrl": "https://example.com"}
    sheet = node("n8n-nodes-base.googleSheetsTool", "Leads", 4.5, documentId=document, columns=mapping, options={})
    program = load(export(agent(sheet, node("n8n-nodes-base.postgresTool", "Orders", 2.5, query=query))))
    assert {"query": query} == program.ORDERS_PARAMETERS
    assert program.LEADS_PARAMETERS["documentId"] == {"value": SHEET, "cachedResultName": "Leads"}
    assert program.LEADS_PARAMETERS["columns"] == {**mapping, "schema": ["Name"]}
    assert "LEADS_PARAMETERS" in program.leads.__doc__


@pytest.mark.parametrize("bridge", [False, True])
def test_a_stub_carries_no_secret(bridge):
    parameters = {
        "password": "hunter2",
        "pin": {"name": "api_key", "value": 123456789},
        "query": "alter role a password 'hunter3'; select 1 where token = 'hunter4'",
        "url": f"https://example.com/{SECRET}?access_token=hunter5",
        "body": '{"client_secret": "hunter6"}',
        "columns": {"value": {"Authorization": "=Basic {{ 'ann:hunter7'.base64Encode() }}"}},
        "fields": [{"fieldId": "password", "fieldValue": "hunter8"}],
    }
    ported = port(export(agent(node("n8n-nodes-base.acmeTool", "Acme", **parameters))), bridge=bridge)
    assert "alter role" in ported.code
    assert not [secret for secret in ("hunter", SECRET, "123456789") if secret in ported.code + str(ported.report)]


@pytest.mark.parametrize("prompt", ["Be brief.", 'Say "hi"  \n\n  \n' + "and go on " * 20 + "\nto the end."])
def test_a_prompt_is_one_constant_with_the_lines_that_were_typed(prompt):
    for written, expected in {prompt: prompt, f"={prompt} {{{{ $json.name }}}}": f"{prompt} {{{{ name }}}}"}.items():
        program = load(export(agent(options={"systemMessage": written})))
        assert expected == program.AGENT_PROMPT
        assert expected in program.ported.code
        assert ruff_complaints(program.ported.code, formatted=True) == ""


def test_the_first_line_counts_what_was_lost():
    lossy = {**agent(step("set", "Set", step("webhook", "Hook")), options={"batching": {"batchSize": 5}})}
    report = port(export(step("slack", "Reply", {**lossy, "onError": "continueErrorOutput"}))).report
    assert str(report).splitlines()[0] == "0 functions to fill in, 3 nodes dropped, 2 settings ignored, 1 hazard."
    assert "Settings ignored\n  - Agent: the option batching is not carried over" in str(report)


@pytest.mark.parametrize(
    "gate",
    [
        step("if", "Gate", chat_trigger()),
        step("filter", "Gate"),
        step("switch", "Gate"),
        step("code", "Gate", jsCode="if (!allowed.includes($json.user)) return [];\nreturn $input.all();"),
        step("webhook", "Gate", authentication="headerAuth"),
        step("webhook", "Gate", options={"ipWhitelist": "127.0.0.1"}),
        step("telegramTrigger", "Gate", additionalFields={"userIds": "7"}),
    ],
    ids=["if", "filter", "switch", "code", "sign-in", "addresses", "users"],
)
def test_a_dropped_gate_is_a_hazard_and_one_on_the_bridge_is_not(gate):
    workflow = export(step("if", "After", agent(step("noOp", "Between", gate))))
    assert [note.node for note in port(workflow).report.hazards if "lets everyone in" in note.text] == ["Gate"]
    assert port(workflow, bridge=True).report.hazards == []
