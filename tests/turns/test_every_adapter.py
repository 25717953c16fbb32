"""The same scenarios through the middleware, the graph nodes, the history and the executor."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from langchain_memtools import Summary, Window, current_identity
from testkit.adapters import ADAPTERS, GRAPHS, program
from testkit.agents import all_text, exchange, texts, types, without_fillers
from testkit.classic import QUIET
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_accepted_everywhere

pytestmark = pytest.mark.filterwarnings(QUIET)
KINDS = [(kind, False) for kind in ADAPTERS] + [(kind, True) for kind in GRAPHS]


@pytest.fixture(params=KINDS, ids=lambda kind: kind[0] + " on a thread" * kind[1])
def build(request, memory_store):
    def build(model, tools=(), **options):
        if tools and request.param[0] == "chain":
            pytest.skip("A chain runs no tools.")
        return program(request.param[0], memory_store, model, tools, threads=request.param[1], **options)

    return build


@pytest.mark.parametrize("sync", [True, False])
def test_a_conversation_is_stored_once_and_goes_on_after_a_restart(build, chat, model, sync):
    first = build(model, sync=sync)
    for text in ("yes", "yes"):
        first.say(text)
    build(model, sync=sync).say("and now?")
    assert texts(model.requests[-1]) == ["yes", "a1", "yes", "a2", "and now?"]
    assert texts(chat.transcript()) == [*texts(model.requests[-1]), "a3"]


def test_tools_run_as_the_user_and_are_remembered(build, chat):
    @tool
    def whoami() -> str:
        """Names the user."""
        return current_identity().user_id

    model = ScriptedModel([calls("whoami"), "You are Ann.", "Yes."])
    running = build(model, [whoami])
    for text in ("Who am I?", "Sure?"):
        running.say(text)
    assert texts(model.requests[-1]) == ["Who am I?", "", "ann", "You are Ann.", "Sure?"]
    assert types(chat.transcript()) == ["human", "ai", "tool", "ai", "human", "ai"]


def test_a_window_is_kept(build, model):
    running = build(model, strategy=Window(turns=1))
    for text in "xyz":
        running.say(text)
    assert texts(model.requests[-1]) == ["y", "a2", "z"]


@pytest.mark.parametrize("trouble", [RuntimeError("rate limit"), KeyError("a bug")])
def test_a_summary_that_fails_costs_no_turn_and_is_made_later(build, chat, model, trouble):
    running = build(model, strategy=Summary(ScriptedModel([trouble, "the gist", "the gist"]), keep=Window(turns=1)))
    for text in "wxyz":
        running.say(text)
    summary, *rest = texts(without_fillers(model.requests[-1]))
    assert ("the gist" in summary, rest) == (True, ["y", "a3", "z"])
    assert len(chat.transcript()) == 8
    assert_accepted_everywhere(model.requests[-1])


def test_a_refused_message_harms_no_later_turn(build, memory_store, model):
    running = build(model)
    running.say("Hello")
    with pytest.raises(RuntimeError, match="refused"):
        running.say("My parrot says [unwelcome]")
    for text in ("Next", "And next"):
        running.say(text)
    assert texts(model.requests[-1]) == ["Hello", "a1", "Next", "a3", "And next"]
    memory_store.flush()
    assert "parrot" not in all_text([hit.message for hit in memory_store.user("ann").recall_messages("parrot")])


def test_a_tool_that_ran_is_known_after_the_turn_fails(build, chat):
    @tool
    def pay() -> str:
        """Pays."""
        return "paid"

    model = ScriptedModel([calls("pay"), RuntimeError("down"), "Yes."])
    running = build(model, [pay])
    with pytest.raises(RuntimeError):
        running.say("Pay")
    running.say("Did you?")
    assert texts(without_fillers(model.requests[-1])) == ["Pay", "", "paid", "Did you?"]
    assert_accepted_everywhere(model.requests[-1])


def test_a_broken_transcript_is_sent_valid(build, chat, model):
    chat.add_messages([HumanMessage("go"), *exchange("a", "b")[:2], HumanMessage("hello?"), AIMessage("")])
    build(model, strategy=Window()).say("again")
    assert_accepted_everywhere(model.requests[0])
    assert "unknown" in all_text(model.requests[0])


def test_a_conversation_keeps_its_lifetime(build, memory_store, chat, model):
    memory_store.user("ann").session("s1", ttl=60).add_messages([HumanMessage("hi"), AIMessage("hello")])
    before = chat.info().expires_at
    build(model).say("again")
    info = chat.info()
    assert info.expires_at > before
    assert (info.expires_at - info.updated_at).total_seconds() == pytest.approx(60)


def test_rewinding_and_switching_change_what_is_sent(build, chat, model):
    running = build(model)
    for text in ("q1", "q2"):
        running.say(text)
    old = chat.events()[2].id
    chat.rewind(old)
    running.say("q2, edited")
    assert texts(model.requests[-1]) == ["q1", "a1", "q2, edited"]
    chat.switch(old)
    running.say("q3")
    assert texts(model.requests[-1]) == ["q1", "a1", "q2", "a2", "q3"]
    assert [event.message.text for event in chat.branches(old)] == ["q2", "q2, edited"]
