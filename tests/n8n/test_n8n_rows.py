import json

import pytest
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    message_to_dict,
)

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.rows import decode_row, decode_rows, flat_row, nested_row

MESSAGES = [
    SystemMessage("Be brief."),
    HumanMessage([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "data:,"}}], name="ann"),
    AIMessage("", id="m1", tool_calls=[{"id": "c1", "name": "forget", "args": {"id": "plan"}}]),
    ToolMessage("gone", tool_call_id="c1", name="forget", status="error", artifact={"id": "plan"}),
    FunctionMessage("4", name="add"),
    ChatMessage("hm", role="critic"),
    HumanMessage("col1\x00col2 \ud83d 😀"),
]


@pytest.mark.parametrize("encode", [flat_row, nested_row])
@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message.type)
def test_a_message_reads_back_unchanged(encode, message):
    assert decode_row(encode(message)) == message


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message.type)
def test_rows_of_the_python_history_classes_are_read(message):
    assert decode_row(json.dumps(message_to_dict(message))) == message


def test_types_that_n8n_lacks_are_written_as_ones_it_has():
    assert json.loads(flat_row(AIMessageChunk("hi")))["type"] == "ai"
    assert json.loads(flat_row(ChatMessage("hm", role="critic")))["type"] == "generic"
    with pytest.raises(InvalidInput, match="RemoveMessage"):
        flat_row(RemoveMessage("m1"))


def test_an_artifact_that_is_not_json_is_written_as_json():
    row = nested_row(ToolMessage("ok", tool_call_id="c1", artifact={"ratio": float("nan"), "tags": {"a"}}))
    assert json.loads(row)["data"]["artifact"] == {"ratio": None, "tags": ["a"]}


def test_a_call_loses_the_id_that_n8n_adds_to_its_arguments():
    call = {"id": "c1", "name": "Calculator", "args": {"input": "2+2", "id": "c1"}, "type": "tool_call"}
    message = decode_row(json.dumps({"type": "ai", "content": [], "tool_calls": [call]}))
    assert message == AIMessage("", tool_calls=[{"id": "c1", "name": "Calculator", "args": {"input": "2+2"}}])


def test_a_call_that_is_only_a_content_block_becomes_a_tool_call():
    content = [
        {"type": "thinking", "thinking": "Add.", "signature": "sig"},
        {"type": "tool_use", "id": "c1", "name": "Calculator", "input": {"input": "2+2"}},
    ]
    message = decode_row(json.dumps({"type": "ai", "content": content, "tool_calls": []}))
    assert message.content == content
    assert message.tool_calls == [{"id": "c1", "name": "Calculator", "args": {"input": "2+2"}, "type": "tool_call"}]


def test_a_folded_call_stays_text_because_a_model_may_have_made_it_up():
    text = '[Used tools: Tool: Calculator, Input: {"input":"2+2"}, Result: [{"response":"4"}]] It is 4.'
    assert decode_row(json.dumps({"type": "ai", "content": text})) == AIMessage(text)


def test_the_legacy_redis_element_is_read():
    assert decode_row(b'{"type":"human","text":"hi"}') == HumanMessage("hi")


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        ('{"type":"user","content":"hi"}', "'user'"),
        ('{"type":["ai"],"content":"hi"}', "type"),
        ('{"type":"human"}', "content"),
        ('{"type":"tool","content":"4"}', "tool"),
        ('{"type":"ai","content":"","tool_calls":[7]}', "ai"),
        ('{"type":"ai","content":"","response_metadata":3}', "ai"),
        ("[]", "object"),
        (b"\xff\xfe\xfd", "JSON"),
    ],
)
def test_an_odd_row_is_reported_with_its_position(raw, reason):
    good = flat_row(HumanMessage("hi"))
    messages, (odd,) = decode_rows([good, raw, good])
    assert len(messages) == 2
    assert (odd.position, odd.raw) == (2, raw)
    assert reason in odd.reason
