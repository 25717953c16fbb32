"""Asking a chat model for the package's own ends."""

import pytest

from integration_tests.contract.support import facts, texts
from langchain_memtools import MemoryStore, Summary, Window
from langchain_memtools.chat_models import UnusableReply, ask, ask_for_json
from langchain_memtools.steps import run
from testkit.models import ScriptedModel
from testkit.provider_rules import HttpError


def test_reasoning_is_not_stored_in_a_summary():
    with MemoryStore(":memory:") as store:
        chat = store.session("s")
        chat.add_messages([f"message {n}" for n in range(40)])
        model = ScriptedModel(lambda _: "<think>\nLet me see.\n</think>\n\nThey counted.")
        assert chat.summarize(Summary(model, keep=Window(turns=1))) == "They counted."


def test_an_answer_about_the_tag_is_not_taken_for_reasoning():
    answer = "They asked what <think> and </think> do."
    assert run(ask(ScriptedModel([answer]), "", "")) == answer
    assert run(ask(ScriptedModel([f"<think>Hm.</think>{answer}"]), "", "")) == answer


@pytest.mark.parametrize("reply", ['<think>Say {"facts": []} or', 'Here: {"facts": [{"text": "a"}, {"te', "Sure!"])
def test_a_reply_that_was_cut_off_or_has_no_json_is_refused(reply):
    with pytest.raises(UnusableReply):
        run(ask_for_json(ScriptedModel([reply]), "", ""))


@pytest.mark.parametrize("refusals", [0, 1])
def test_extraction_uses_structured_output_unless_the_server_refuses_it(openai_server, refusals):
    openai_server.script([*[HttpError(400, "response_format is not supported")] * refusals, facts("Has a cat")])
    model = openai_server.chat_model()
    with MemoryStore(":memory:", model=model, extract=True) as store:
        store.user("ann").session("s").add_messages(["I have a cat"])
        store.flush()
        assert texts(store.user("ann").list()) == ["Has a cat"]
    assert ["response_format" in body for body in openai_server.requests] == [True, *[False] * refusals]
