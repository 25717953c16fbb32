import base64
import itertools

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_memtools import Everything, Selective, Window, create_memory_agent
from langchain_memtools.conversations.tokens import count_attachments, count_tokens
from testkit.agents import all_text, exchange, ids, turn
from testkit.models import ScriptedModel
from testkit.provider_files import pdf, photo
from testkit.validity import assert_accepted_everywhere

PDF, PHOTO = pdf(pages=3), photo(0.3)
PDF_URL, PHOTO_URL = f"data:application/pdf;base64,{PDF['base64']}", f"data:image/jpeg;base64,{PHOTO['base64']}"


def asking(*blocks):
    return HumanMessage([*blocks, {"type": "text", "text": "Have a look."}])


def attached(messages):
    blocks = [block for message in messages if isinstance(message.content, list) for block in message.content]
    return [block for block in blocks if block["type"] != "text"]


@pytest.mark.parametrize(
    ("block", "tokens"),
    [
        (PDF, 6000),
        (pdf(pages=1, kilobytes=2000), 2000),
        ({"type": "file", "file": {"file_data": PDF_URL, "filename": "a.pdf"}}, 6000),
        ({"type": "input_file", "file_data": PDF_URL}, 6000),
        (
            {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF["base64"]}},
            6000,
        ),
        ({"document": {"format": "pdf", "name": "a", "source": {"bytes": base64.b64decode(PDF["base64"])}}}, 6000),
        (PDF | {"base64": PDF["base64"][:-2000]}, 4000),  # damaged, so judged by its size
        ({"type": "file", "url": "https://example.com/a.pdf"}, 2000),
        ({"type": "text-plain", "mime_type": "text/plain", "text": "word " * 4000}, 5000),
        ({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "word " * 4000}}, 5000),
        (PHOTO, 1600),
        ({"type": "image_url", "image_url": {"url": PHOTO_URL}}, 1600),
        ({"type": "input_image", "image_url": PHOTO_URL}, 1600),
        ({"type": "media", "mime_type": "image/jpeg", "data": PHOTO["base64"]}, 1600),
        ({"type": "input_audio", "input_audio": {"format": "mp3", "data": PHOTO["base64"]}}, 600),
    ],
    ids=lambda value: None if isinstance(value, int) else value.get("type"),
)
def test_an_attachment_is_counted_by_what_it_holds_in_any_providers_form(block, tokens):
    assert count_attachments([asking(block)]) == tokens
    assert count_tokens([asking(block)]) < tokens + 20


@pytest.mark.parametrize("strategy", [None, Window(), Selective()], ids=repr)
def test_a_document_stays_for_follow_up_questions(memory_store, strategy):
    model = ScriptedModel(lambda messages: "ok")
    agent = create_memory_agent(model, store=memory_store, strategy=strategy)
    for message in (asking(PDF), "What notice period does it give?", "Who signs it?", "Is it dated?"):
        agent.invoke({"messages": message}, ids())
    assert [attached(request) for request in model.requests] == [[PDF]] * 4


@pytest.mark.parametrize(("context", "stays"), [(200_000, True), (100_000, False)])
def test_a_long_document_stays_through_a_compaction_if_the_model_has_room(memory_store, context, stays):
    contract = pdf(pages=30)
    earlier = [message for number in range(7) for message in turn(number)]
    memory_store.user("ann").session("s1").add_messages([*earlier, asking(contract), AIMessage("A contract.")])
    model = ScriptedModel(lambda messages: "ok", profile={"max_input_tokens": context})
    agent = create_memory_agent(model, store=memory_store)
    for _ in range(5):
        agent.invoke({"messages": "And the next clause?"}, ids())
    assert attached(model.requests[-1]) == [contract] * stays
    assert ("[file left out]" in all_text(model.requests[0])) != stays


def test_shortening_a_turn_cuts_its_text_before_its_attachments():
    message = HumanMessage([PHOTO, {"type": "text", "text": "word " * 40_000}])
    sent = Window(tokens=8000).apply([message, AIMessage("ok")])
    assert (attached(sent), "truncated" in sent[0].text, count_tokens(sent) <= 8000) == ([PHOTO], True, True)


@pytest.mark.parametrize("strategy", [Window(turns=10), Everything()], ids=repr)
def test_old_photos_leave_in_steps_before_a_request_is_too_large(strategy):
    photos = [photo(3, seed) for seed in range(10)]
    messages = [message for one in photos for message in (asking(one), AIMessage("Nice."))]
    sent = [strategy.apply(messages[: 2 * count]) for count in range(1, 11)]
    for request, newest in zip(sent, photos, strict=True):
        assert_accepted_everywhere(request)
        assert attached(request)[-1] == newest
    assert sum(now[: len(before)] != before for before, now in itertools.pairwise(sent)) == 2
    assert attached(messages) == photos


def test_screenshots_from_tools_leave_too_but_not_one_that_is_unseen():
    messages = [HumanMessage("Browse.")]
    for number in range(12):
        messages += [exchange(f"c{number}")[0], ToolMessage([photo(seed=number)], tool_call_id=f"c{number}")]
    sent = attached(Everything().apply(messages))
    assert (len(sent), sent[-1]) == (7, photo(seed=11))
    assert len(attached(Everything().apply([asking(*[photo()] * 12)]))) == 12


def test_a_model_that_takes_no_images_is_not_sent_earlier_ones(memory_store):
    memory_store.user("ann").session("s1").add_messages([asking(PHOTO, PDF), AIMessage("Nice.")])
    model = ScriptedModel(["ok"], profile={"image_inputs": False})
    create_memory_agent(model, store=memory_store).invoke({"messages": "And now?"}, ids())
    assert attached(model.requests[0]) == [PDF]
    assert "[image left out]" in all_text(model.requests[0])
