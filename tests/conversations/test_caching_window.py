"""The default strategy of agents and graphs."""

import itertools

import pytest
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from langchain_memtools import CachingWindow, InvalidInput, Window, create_memory_agent
from langchain_memtools.conversations.conversation import ListConversation
from langchain_memtools.conversations.strategies import selected
from langchain_memtools.conversations.tokens import count_tokens
from langchain_memtools.steps import run
from testkit.agents import all_text, exchange, ids, texts, turn
from testkit.graphs import memory_graph
from testkit.models import ScriptedModel, calls
from testkit.provider_thinking import ThinkingModel


def long_turn(number, tokens):
    return [HumanMessage(f"question {number}."), AIMessage("word " * (tokens * 4 // 5))]


def first_number(messages):
    return int(next(message for message in messages if message.type == "human").text.split()[1][:-1])


def rewrites(requests):
    """How many requests do not begin with the whole of the one before."""
    return sum(texts(now[: len(before)]) != texts(before) for before, now in itertools.pairwise(requests))


@pytest.mark.parametrize("build", [lambda store, model: create_memory_agent(model, store=store), memory_graph])
def test_short_turns_leave_ten_at_a_time_at_the_same_place_in_any_process(memory_store, build):
    model = ScriptedModel(lambda messages: "ok")
    for number in range(1, 36):
        build(memory_store, model).invoke({"messages": f"question {number}."}, ids(user=None))
    assert [first_number(request) for request in model.requests] == [1] * 20 + [11] * 10 + [21] * 5
    assert rewrites(model.requests) == 2


def test_an_edit_leaves_the_cut_where_it_was_and_a_failed_turn_moves_it_at_most_once(memory_store):
    chat = memory_store.user("ann").session("s1")
    chat.add_messages([message for number in range(1, 24) for message in turn(number)])
    model = ScriptedModel(["ok", "ok", RuntimeError("down"), "ok", "ok", "ok"])
    agent = create_memory_agent(model, store=memory_store, recall=False)
    agent.invoke({"messages": HumanMessage("first try", id="m")}, ids())
    chat.rewind("m")
    agent.invoke({"messages": "edited"}, ids())
    with pytest.raises(RuntimeError):
        agent.invoke({"messages": "lost"}, ids())
    for text in ("one", "two", "three"):
        agent.invoke({"messages": text}, ids())
    assert [first_number(request) for request in model.requests[:3]] == [11] * 3
    assert rewrites(model.requests[3:]) == 0


@pytest.mark.parametrize(("tokens", "most_rewrites"), [(1000, 6), (3000, 12), (9000, 30)])
def test_long_turns_stay_within_the_window_and_leave_in_large_steps(tokens, most_rewrites):
    messages = [message for number in range(60) for message in long_turn(number, tokens)]
    sent = [CachingWindow().apply(messages[: 2 * count]) for count in range(1, 61)]
    assert max(map(count_tokens, sent)) <= 24_000
    assert [request[-2].text for request in sent] == [f"question {number}." for number in range(60)]
    assert rewrites(sent) <= most_rewrites


def test_it_reads_no_more_of_a_long_conversation_than_of_a_short_one():
    class Counted(ListConversation):
        read = 0

        def raw_turns(self, span):
            for one in super().raw_turns(span):
                self.read += 1
                yield one

    short, long = (Counted([message for n in range(count) for message in turn(n)]) for count in (29, 9999))
    assert len(run(selected(CachingWindow(), short)).turns) == len(run(selected(CachingWindow(), long)).turns) == 19
    assert short.read == long.read == 19


@pytest.mark.parametrize("question", ["next", "word " * 4400], ids=["short question", "long question"])
def test_a_small_model_is_sent_what_fits_its_context(memory_store, question):
    chat = memory_store.user("ann").session("s1")
    chat.add_messages([message for number in range(19) for message in long_turn(number, 400)])
    model = ScriptedModel(["ok"], profile={"max_input_tokens": 8000})
    create_memory_agent(model, store=memory_store, recall=False).invoke({"messages": question}, ids())
    assert count_tokens(model.requests[0][1:]) <= (2010 if question == "next" else 6000)
    assert "question 18." in all_text(model.requests[0])


def test_a_huge_earlier_result_is_shortened_and_crowds_out_nothing():
    sent = CachingWindow().apply([*turn(1), *turn(2, *exchange("a", result="x" * 400_000))])
    assert (sent[0].text, "truncated" in sent[-2].text) == ("question 1.", True)


def test_a_model_that_repeats_its_call_ids_changes_only_the_last_turn():
    messages = [message for number in range(9) for message in turn(number, *exchange("call_0"))]
    before, now = CachingWindow().apply(messages[:-4]), CachingWindow().apply(messages)
    assert now[: len(before) - 4] == before[:-4]


def read_pages(store, count, tokens, context, **options):
    @tool
    def read() -> str:
        """Reads a page."""
        return "word " * (tokens * 4 // 5)

    profile = {"max_input_tokens": context} if context else None
    model = ThinkingModel([*(calls("read") for _ in range(count)), "Done."], profile=profile)
    create_memory_agent(model, [read], store=store, max_iterations=99, **options).invoke({"messages": "go"}, ids())
    return model.requests


@pytest.mark.parametrize("context", [200_000, None])
def test_results_stay_whole_while_the_model_has_room(memory_store, context):
    requests = read_pages(memory_store, 25, 2000, context)
    assert "truncated" not in all_text(requests[-1])
    assert rewrites(requests) == 0


def test_when_room_is_short_old_results_are_cut_in_large_steps(memory_store):
    requests = read_pages(memory_store, 25, 2000, context=32_000)
    assert max(map(count_tokens, requests)) < 25_000
    assert not any("truncated" in request[-1].text for request in requests)
    assert 1 <= rewrites(requests) <= 3
    assert "truncated" not in all_text(memory_store.user("ann").session("s1").transcript())


def test_a_result_larger_than_the_context_is_cut_at_once(memory_store):
    requests = read_pages(memory_store, 3, 50_000, context=16_000)
    assert max(map(count_tokens, requests)) < 13_000
    assert all(len(request[-1].text) > 20_000 for request in requests[1:])


def test_an_explicit_window_keeps_its_own_budget_on_a_large_model(memory_store):
    requests = read_pages(memory_store, 12, 2000, 200_000, strategy=Window())
    assert count_tokens(requests[-1][1:-1]) <= 16_100


def test_a_senseless_context_size_is_refused():
    with pytest.raises(InvalidInput, match="context_tokens"):
        CachingWindow(0)


def test_a_long_history_of_another_library_is_not_read_whole():
    class Long(InMemoryChatMessageHistory):
        def newest(self, count):
            counts.append(count)
            return self.messages[-count:]

        async def anewest(self, count):
            return self.newest(count)

    counts = []
    history = Long(messages=[kind(f"m{n}") for n in range(400) for kind in (HumanMessage, AIMessage)])
    model = ScriptedModel(lambda messages: "ok")
    agent = create_memory_agent(model, history=lambda session_id: history)
    for n in range(30):
        agent.invoke({"messages": f"q{n}"}, {"configurable": {"session_id": "s"}})
    assert max(counts) == 512
    assert all(22 <= len(request) <= 40 for request in model.requests)
    assert len({request[1].text for request in model.requests}) <= 10
