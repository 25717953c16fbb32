import asyncio
import threading

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately

from langchain_memtools import Everything, InvalidInput, Selective, Summary, Unavailable, Window
from testkit.agents import all_text, exchange, texts, turn, types, without_fillers
from testkit.models import ScriptedModel
from testkit.validity import assert_valid


@pytest.fixture
def chat(memory_store):
    return memory_store.user("ann").session("s1")


def add_turns(chat, first, last):
    for number in range(first, last + 1):
        chat.add_messages(turn(number))


@pytest.mark.parametrize("unit", ["turns", "messages"])
def test_every_window_holds_whole_turns(chat, unit):
    turns = [turn(1), turn(2, *exchange("a", "b")), turn(3, *exchange("c"), *exchange("d"), *exchange("e")), turn(4)]
    everything = [message for one in turns for message in one]
    for message in everything:
        chat.add_messages([message])
    endings = [[message for one in turns[start:] for message in one] for start in range(4)]
    for size in range(1, 21):
        fitting = [ending for ending in endings if len(ending) <= size] or endings[-1:]
        assert chat.context(Window(**{unit: size})) == (endings[max(4 - size, 0)] if unit == "turns" else fitting[0])
    assert chat.transcript() == everything


def test_the_default_window_is_ten_turns_with_a_token_cap(chat):
    add_turns(chat, 1, 12)
    assert texts(chat.context())[0] == "question 3."
    chat.add_messages(turn(13, *exchange("a", result="x" * 400_000)))
    assert count_tokens_approximately(chat.context()) <= 16_000


@pytest.mark.parametrize("result", ["x" * 400_000, "数据" * 50_000, [{"type": "text", "text": "word " * 90_000}]])
def test_a_huge_result_is_shortened_and_crowds_out_nothing(chat, result):
    chat.add_messages([*turn(1), *turn(2, *exchange("a", result=result))])
    sent = chat.context(Window(tokens=2000))
    assert_valid(sent)
    assert count_tokens_approximately(sent) <= 2000
    assert "truncated" in sent[-2].text
    assert sent[0].text == "question 1."
    assert chat.transcript()[-2].content == result


def test_a_call_without_a_result_gets_one_on_read_only(chat):
    stored = [HumanMessage("go"), *exchange("a", "b")[:2], HumanMessage("still there?")]
    chat.add_messages(stored)
    sent = chat.context()
    assert types(sent) == ["human", "ai", "tool", "tool", "ai", "human"]
    assert (sent[3].tool_call_id, sent[3].status) == ("b", "error")
    assert "unknown" in sent[3].text
    assert chat.transcript() == stored


def test_a_greeting_by_the_assistant_is_kept_and_valid(chat):
    chat.add_messages([SystemMessage("Be brief."), AIMessage("Tea or coffee?"), HumanMessage("The first.")])
    assert_valid(chat.context())
    assert "Tea or coffee?" in texts(chat.context())


def test_a_stepped_window_keeps_its_start_between_steps(chat):
    starts = []
    for number in range(1, 15):
        add_turns(chat, number, number)
        starts.append(int(chat.context(Window(turns=6, step=3))[0].text.split()[1][:-1]))
    assert starts == [1] * 6 + [4] * 3 + [7] * 3 + [10] * 2


@pytest.mark.parametrize("options", [{"turns": 0}, {"tokens": -1}, {"messages": 2.5}, {"turns": 2, "step": 3}])
def test_a_senseless_window_is_refused(options):
    with pytest.raises(InvalidInput, match=list(options)[-1]):
        Window(**options)


@pytest.mark.parametrize("failure", [RuntimeError("rate limit"), " "])
def test_a_failed_summary_loses_nothing_and_is_tried_again(chat, failure):
    model = ScriptedModel(["first", failure, "second"])
    strategy = Summary(model, keep=Window(turns=2))
    add_turns(chat, 1, 5)
    chat.summarize(strategy)
    add_turns(chat, 6, 30)
    with pytest.raises(Unavailable):
        chat.summarize(strategy)
    assert chat.summary() == "first"
    assert len(without_fillers(chat.context(strategy))) == 1 + 2 * 27
    assert chat.summarize(strategy) == "second"
    assert texts(model.requests[1]) == texts(model.requests[2])


def test_a_backlog_is_summarised_in_pieces(chat):
    add_turns(chat, 1, 100)
    chat.add_messages([HumanMessage("long " * 2000 + "THE END"), AIMessage("ok"), *turn(101)])
    model = ScriptedModel(lambda messages: "so far")
    chat.summarize(Summary(model, keep=Window(turns=1), piece_tokens=300))
    shown = [request[-1].text for request in model.requests]
    assert max(map(len, shown)) < 4 * 300 + 200
    assert all(f"question {number}." in "".join(shown) for number in range(1, 101))
    assert "THE END" in shown[-1]


def test_of_two_summaries_written_at_once_one_is_kept(chat):
    add_turns(chat, 1, 6)
    both_asked = threading.Barrier(2, timeout=30)
    model = ScriptedModel(lambda messages: f"by {both_asked.wait()}")
    strategy = Summary(model, keep=Window(turns=2))

    async def twice():
        return await asyncio.gather(chat.asummarize(strategy), chat.asummarize(strategy))

    first, second = asyncio.run(twice())
    assert first == second == chat.summary()
    assert texts(without_fillers(chat.context(strategy)))[1] == "question 5."


def test_a_message_deleted_while_the_model_writes_stays_out_of_the_summary(chat):
    chat.add_messages([HumanMessage("secret", id="m1"), AIMessage("ok")])
    add_turns(chat, 1, 4)
    model = ScriptedModel([lambda messages: chat.delete_message("m1") or "has the secret", "clean"])
    strategy = Summary(model, keep=Window(turns=1))
    assert chat.summarize(strategy) is None
    assert chat.summarize(strategy) == "clean"
    assert "secret" not in all_text(model.requests[1])


def small_talk(chat):
    said = ["Hi there!", "I prefer aisle seats.", "thanks so much", "What is the capital of Peru?", "ok", "yes please"]
    replies = ["Hello.", "Noted.", "Any time.", "Lima.", "Shall I book it?", "Booked."]
    for question, reply in zip(said, replies, strict=True):
        chat.add_messages([HumanMessage(question), AIMessage(reply)])
    chat.add_messages(
        [HumanMessage("hey"), *exchange("a"), AIMessage("Checked."), HumanMessage("bye"), AIMessage("Bye.")]
    )


def asked(messages):
    return [message.text for message in messages if message.type == "human"]


def test_selective_skips_pleasantries_but_keeps_the_newest_turn(chat):
    small_talk(chat)
    expected = ["I prefer aisle seats.", "What is the capital of Peru?", "yes please", "hey", "bye"]
    assert asked(chat.context(Selective())) == expected


def test_under_pressure_selective_drops_ordinary_turns_before_preferences(chat):
    chat.add_messages([HumanMessage("I am allergic to nuts."), AIMessage("Noted.")])
    add_turns(chat, 1, 30)
    sent = asked(chat.context(Selective(window=Window(turns=4))))
    assert sent == ["I am allergic to nuts.", "question 28.", "question 29.", "question 30."]


def test_selective_by_predicate(chat):
    small_talk(chat)
    sent = chat.context(Selective(lambda messages: "Peru" in messages[0].text))
    assert asked(sent) == ["What is the capital of Peru?", "bye"]


def test_selective_by_model_judges_a_turn_once_and_survives_a_failure(chat):
    small_talk(chat)
    model = ScriptedModel([RuntimeError("down"), "[1, 4]"])
    strategy = Selective(model=model)
    assert chat.context(strategy) == chat.context(Selective())
    assert asked(chat.context(strategy)) == ["Hi there!", "What is the capital of Peru?", "bye"]
    assert chat.context(strategy) == chat.context(strategy)
    assert len(model.requests) == 2


def test_usage_tells_what_each_strategy_sends(chat):
    add_turns(chat, 1, 30)
    everything, window = chat.usage(Everything(), Window(turns=3))
    assert (everything.messages, window.messages) == (60, 6)
    assert window.tokens == count_tokens_approximately(chat.context(Window(turns=3))) < everything.tokens


def test_results_come_back_in_call_order():
    request, first, second = exchange("a", "b")
    orphan = ToolMessage("?", tool_call_id="z")
    assert Everything().apply([HumanMessage("go"), request, second, orphan, first])[1:] == [request, first, second]


def test_a_stored_turn_is_counted_once_and_again_when_it_changes(chat):
    counted = []

    def counter(messages):
        counted.append(texts(messages))
        return 10 * len(messages)

    window = Window(tokens=45, token_counter=counter)
    add_turns(chat, 1, 2)
    assert len(chat.context(window)) == len(chat.context(window)) == 4
    assert len(counted) == 2
    chat.add_messages([AIMessage("One more thing.")])
    assert texts(chat.context(window))[2:] == counted[2] == ["question 2.", "answer 2.\n\nOne more thing."]
    assert len(counted) == 3
