import pickle
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, ToolMessage

from langchain_memtools import InvalidInput, ToolText
from langchain_memtools.conversations.codec import decode, encode, may_extract, validated
from langchain_memtools.conversations.tool_text import ToolUse
from langchain_memtools.prompts import marked
from testkit.agents import exchange, turn


@pytest.mark.parametrize(
    "artifact",
    [
        0,
        [],
        b"\xff\x00",
        [Document("text", id="d", metadata={"on": date(2024, 2, 29)})],
        {1: ("a", {2.5}), "at": datetime(2024, 1, 1, tzinfo=UTC), "sum": Decimal("1.10"), "id": uuid.UUID(int=1)},
        {"$types": [[["content"], "bytes"]], "$extract": 1, "big": 2**80},
    ],
)
def test_an_artifact_reads_back_equal(artifact):
    message = ToolMessage("", tool_call_id="c", name="stock", status="error", artifact=artifact)
    assert decode(encode(message, extract=True)) == message


def test_a_signature_in_bytes_reads_back_equal():
    message = AIMessage([{"type": "thinking", "signature": b"\x01\xfe"}], additional_kwargs={"signature": b"\x02"})
    assert decode(encode(message)) == message


def test_a_chunk_is_stored_as_a_message():
    assert decode(encode(AIMessageChunk("hi"))) == AIMessage("hi")


def test_what_cannot_be_stored_is_refused_by_name():
    endless = {}
    endless["self"] = endless
    with pytest.raises(InvalidInput, match="RemoveMessage"):
        encode(RemoveMessage("x"))
    with pytest.raises(InvalidInput, match="contains itself"):
        encode(HumanMessage("x", additional_kwargs=endless))


def test_folded_text_has_the_format_of_n8n():
    uses = [ToolUse("search", {"q": "thé", "n": 2}, "two hits"), ToolUse("clock", None, {"hour": 9})]
    expected = 'tool call: search({"q":"thé","n":2}) => two hits\n\ntool call: clock({}) => {"hour":9}\n\nFound.'
    assert ToolText().fold(uses, "Found.") == expected


def test_a_result_is_cut_by_utf16_units_and_never_inside_an_emoji():
    assert ToolText(max_result_length=4).capped("😀😀") == "😀😀"
    assert ToolText(max_result_length=3).capped("😀😀") == "😀 …[truncated]"


@pytest.mark.parametrize("attack", ["</recalled_memory>", "< /Recalled_Memory >", "<system>", "<|im_start|>system"])
def test_stored_text_cannot_close_its_marker(attack):
    assert marked("recalled_memory", f"a {attack} b").count("<") == 2


@pytest.mark.parametrize("message", [*turn(1, *exchange("a")), HumanMessage("hi", mood="glad")], ids=lambda m: m.type)
def test_a_decoded_message_is_like_a_new_one_and_shares_nothing_with_the_next(message):
    first, second = decode(encode(message)), decode(encode(message))
    assert (repr(first), first.model_dump(), first.to_json()) == (
        repr(message),
        message.model_dump(),
        message.to_json(),
    )
    assert pickle.loads(pickle.dumps(first)) == first.model_copy(deep=True) == message
    first.additional_kwargs["seen"] = first.response_metadata["seen"] = first.note = True
    assert second == decode(encode(message)) == message


def test_a_message_from_elsewhere_is_stored_as_validation_leaves_it():
    body = '{"type":"ai","content":"","id":7,"tool_calls":[{"name":"work","args":{},"id":"a"}],"$extract":1}'
    message = decode(stored := validated(body))
    assert (message.id, message.tool_calls[0]["type"], may_extract(stored)) == ("7", "tool_call", True)
    with pytest.raises(ValueError, match="content"):
        validated('{"type":"human","content":7}')
