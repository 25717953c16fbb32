"""A tool's result that the provider refuses, or a guardrail blocks, is kept but reaches no later request."""

import pytest
from langchain.agents.middleware import before_model
from langchain_core.exceptions import ContextOverflowError, ModelAPIError, ModelInvalidRequestError

from langchain_memtools import JobOptions, MemoryStore
from testkit.adapters import AGENTS, program
from testkit.agents import reserve, texts
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_accepted_everywhere

BOOK = calls("reserve", room="B2")


@pytest.fixture
def store(url):
    with MemoryStore(url, jobs=JobOptions(thread=False)) as store:
        yield store


@pytest.fixture
def ann(store):
    return store.user("ann")


@before_model
def block_b2(state, runtime):
    if state["messages"][-1].text == "ticket 5817 for B2":
        raise PermissionError


@pytest.mark.parametrize(
    ("error", "held_back"), [(ModelInvalidRequestError, True), (ModelAPIError, False), (ContextOverflowError, False)]
)
def test_a_refused_result_is_not_sent_or_recalled(store, ann, error, held_back):
    model = ScriptedModel([BOOK, error(), "Hello."])
    running = program("agent", store, model, [reserve])
    with pytest.raises(error):
        running.say("Book B2")
    running.say("Hi")
    store.flush()
    assert ("5817" in repr(model.requests[-1])) == ("5817" in repr(ann.recall_messages("ticket"))) == (not held_back)
    assert model.requests[-1][1].tool_calls
    assert [event.unanswered for event in ann.session("s1").events()] == [False, False, held_back, False, False]


def test_a_refused_result_counts_again_once_a_retry_is_answered(store, ann):
    running = program(
        "agent", store, ScriptedModel([BOOK, ModelInvalidRequestError(), "Done."]), [reserve], threads=True
    )
    with pytest.raises(ModelInvalidRequestError):
        running.say("Book B2")
    running.run(None, running.config())
    assert texts(ann.session("s1").context()) == ["Book B2", "", "ticket 5817 for B2", "Done."]


@pytest.mark.parametrize(("error", "held_back"), [(ModelInvalidRequestError, True), (ModelAPIError, False)])
@pytest.mark.parametrize("kind", ["graph", "agent on a history", "executor"])
def test_only_the_refused_result_is_held_back_by_other_adapters(store, kind, error, held_back):
    model = ScriptedModel([calls("reserve", room="A1"), BOOK, error(), "Hello.", "Bye."])
    running = program(kind, store, model, [reserve], threads=True)
    with pytest.raises(error):
        running.say("Book two rooms")
    for text in ("Hi", "Thanks"):
        running.say(text)
        assert_accepted_everywhere(model.requests[-1])
        assert ("5817 for A1" in repr(model.requests[-1]), "5817 for B2" in repr(model.requests[-1])) == (
            True,
            not held_back,
        )


@pytest.mark.parametrize("kind", [*AGENTS, "agent on a history"])
def test_a_blocked_result_is_not_sent_but_one_that_passed_is(store, kind):
    model = ScriptedModel([calls("reserve", room="A1"), BOOK, "Hello."])
    running = program(kind, store, model, [reserve], middleware=[block_b2])
    with pytest.raises(PermissionError):
        running.say("Book two rooms")
    running.say("Hi")
    assert [text for text in texts(model.requests[-1]) if "5817" in text] == ["ticket 5817 for A1"]
