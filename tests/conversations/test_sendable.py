"""Lists that the caller hands to a model of their own choosing must suit any provider."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_memtools import (
    CachingWindow,
    ChatMessageHistory,
    Context,
    Everything,
    InvalidInput,
    Selective,
    Strategy,
    Summary,
    Window,
    create_memory_agent,
)
from langchain_memtools.conversations.conversation import Turn
from langchain_memtools.turns.request import request_messages
from testkit.agents import exchange, ids, texts, turn, types
from testkit.models import ScriptedModel
from testkit.validity import assert_accepted_everywhere

THINKING = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}]
UNTIDY = [
    *turn(1),
    HumanMessage("unanswered"),
    HumanMessage("ends on a result"),
    *exchange("a"),
    HumanMessage("only thought about"),
    AIMessage(THINKING),
    HumanMessage("answered twice"),
    AIMessage([*THINKING, {"type": "text", "text": "once"}], name="Weather Agent"),
    AIMessage("twice"),
    *turn(2),
]


@pytest.mark.parametrize(
    "strategy",
    [CachingWindow(), Window(), Everything(), Selective(), Summary(ScriptedModel(lambda _: "gist"), Window(turns=5))],
    ids=repr,
)
async def test_every_reader_gives_a_list_that_any_provider_accepts(memory_store, strategy):
    history = ChatMessageHistory(memory_store, "s1", "ann", strategy)
    history.add_messages(UNTIDY)
    chat = memory_store.user("ann").session("s1")
    for sent in (strategy.apply(UNTIDY), await strategy.aapply(UNTIDY), chat.context(strategy), history.messages):
        assert_accepted_everywhere([*sent, HumanMessage("next")])
        assert {"ends on a result", "only thought about", "once\n\ntwice"} <= set(texts(sent))
    assert chat.transcript() == UNTIDY


@pytest.mark.parametrize("ending", [[], exchange("a")], ids=["question", "result"])
def test_a_list_that_awaits_a_reply_is_left_open(ending):
    messages = [*turn(1), HumanMessage("go"), *ending]
    assert Window().apply(messages) == messages


def test_fillers_count_towards_a_windows_limit():
    messages = [*turn(1), HumanMessage("unanswered"), *turn(2)]
    assert [len(Window(messages=most).apply(messages)) for most in (3, 4, 5, 6)] == [2, 4, 4, 6]


def test_without_a_model_the_turn_under_way_comes_back_as_the_same_objects():
    live = [HumanMessage("one", name="Ann Lee"), HumanMessage(""), *exchange("a", result="x" * 9000)]
    earlier = Context([Turn((1, 0), turn(1, *exchange("a")))], "gist")
    sent = request_messages(earlier, "<recalled_memory>tea</recalled_memory>", live, Window(tokens=100))
    assert list(map(id, sent[-4:])) == list(map(id, live))
    assert types(sent) == ["human", "ai", "human", "ai", "tool", "ai", "human", "ai", "human", "human", "ai", "tool"]
    assert sent[4].tool_call_id != sent[-1].tool_call_id


class WithTools(Strategy):
    def select(self, conversation, live=()):
        return Context([turn for turn in conversation.turns() if turn.used_tools][::-1])

    def maintain(self, conversation, backlog_only=False):
        self.maintained = True


async def test_a_strategy_is_written_with_plain_methods_and_exported_names(memory_store):
    chat, strategy = memory_store.user("ann").session("s1"), WithTools()
    chat.add_messages([*turn(1, *exchange("a")), *turn(2)])
    model = ScriptedModel(lambda messages: "ok")
    agent = create_memory_agent(model, store=memory_store, strategy=strategy, recall=False)
    agent.invoke({"messages": "next"}, ids())
    await agent.ainvoke({"messages": "next"}, ids())
    history = ChatMessageHistory(memory_store, "s1", "ann", strategy)
    for sent in (*(request[1:-1] for request in model.requests), chat.context(strategy), history.messages):
        assert texts(sent) == ["question 1.", "", "done", "answer 1."]
    assert strategy.maintained


def test_a_strategy_that_returns_something_else_is_told_so():
    class Forgetful(Strategy):
        def select(self, conversation, live=()):
            return list(conversation.turns())

    with pytest.raises(InvalidInput, match=r"Forgetful\.select must return a Context, not a list"):
        Forgetful().apply(turn(1))
