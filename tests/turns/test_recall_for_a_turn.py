"""What an agent is sent from memory, with the local model where meaning matters."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_memtools import InvalidInput, JobOptions, MemoryStore, Recall, Unavailable, create_memory_agent
from langchain_memtools.conversations.tokens import count_text
from langchain_memtools.search import shortlist
from langchain_memtools.search.local_model import LocalEmbeddings
from testkit.models import ScriptedModel, calls

NAMES = ["Anders", "Berit", "Maja", "Dag", "Eva", "Frode", "Gro", "Hans", "Ida"]
FACTS = ["Has HIV", "Is allergic to peanuts", "Works as a nurse in Leeds", "Has a dog called Rex"]


@pytest.fixture
def store():
    try:
        LocalEmbeddings().embed_query("download")
    except Unavailable as error:
        pytest.skip(str(error))
    with MemoryStore(":memory:", embeddings="local", jobs=JobOptions(thread=False)) as store:
        yield store


def say(store, *messages, at=None, session="earlier"):
    store.user("ann").session(session).add_messages(messages, at=at)
    store.flush()


def sent(store, *messages, **options):
    """What was recalled for the last of the messages, which are said in turn in a new conversation."""
    model = ScriptedModel(lambda request: "I see.")
    agent = create_memory_agent(model, store=store, **options)
    for message in messages:
        agent.invoke({"messages": [message]}, {"configurable": {"user_id": "ann", "session_id": "now"}})
    store.user("ann").session("now").delete()
    return "".join(one.text for one in model.requests[-1] if one.text.startswith("<recalled_memory>"))


def test_a_taste_shapes_a_request_that_shares_no_word_with_it(store):
    advice = "For an evening meal, try a restaurant with a short menu and book ahead. Option {} is a fine one. " * 6
    say(store, "I can't stand seafood.", *(AIMessage(advice.format(*range(n, n + 6))) for n in range(15)))
    assert "I can't stand seafood." in sent(store, "Recommend a restaurant for dinner", recall=Recall(tokens=400))


def test_advice_is_given_with_allergies_in_view_and_without_unrelated_facts(store):
    for fact in FACTS:
        store.user("ann").remember(fact)
    text = sent(store, "Suggest a dinner")
    assert ("peanuts" in text, "HIV" in text) == (True, False)


def test_much_talk_of_a_subject_does_not_crowd_an_allergy_out_of_advice(store):
    store.user("ann").remember_many(["Cooks dinner on Sundays", "Is allergic to peanuts"])
    say(store, "Shellfish gives me anaphylaxis.", session="long ago")
    say(store, *(f"For dinner on day {day} I cooked risotto for {day} guests." for day in range(120)))
    text = sent(store, "What should I cook for dinner?")
    assert ("peanuts" in text, "Shellfish" in text) == (True, True)


def test_a_result_is_found_by_a_question_that_is_mostly_about_its_request(store):
    call = calls("reserve")
    result = ToolMessage('{"status":"confirmed","ref":"ZX81Q","seat":"14C"}', tool_call_id=call.tool_calls[0]["id"])
    say(store, "Book me the train to York", call, result, AIMessage("Booked."))
    assert "14C" in sent(store, "What is my seat on the train to York?")


def test_an_answer_that_only_hedges_is_recalled(store):
    say(store, "My car stalls when cold.", AIMessage("I'm not sure, but the likely cause is the idle valve."))
    assert "idle valve" in sent(store, "What did you say is wrong with my car?")


@pytest.mark.parametrize("message", ["Hi, I have a question", "Thanks, that's all for today!"])
def test_small_talk_is_sent_no_fact(store, message):
    store.user("ann").remember_many(FACTS)
    assert sent(store, message) == ""


@pytest.mark.parametrize(
    "turns",
    [
        ["I need a present for Maja", "When is her birthday again?"],
        ["I need a present for Maja", "Something cheap?", "And when is the birthday?"],
        ["Necesito un regalo para Maja", "¿Cuándo es su cumpleaños?"],
        ["Ich brauche ein Geschenk für Maja", "Wann hat sie Geburtstag?"],
    ],
)
def test_a_follow_up_is_about_the_subject_of_the_last_turns(store, turns):
    for day, name in enumerate(NAMES, 1):
        store.user("ann").remember(f"{name}'s birthday is on {day} May")
    assert "Maja's birthday" in sent(store, *turns, recall=1)


def test_a_fact_stays_for_a_follow_up_and_goes_with_a_change_of_subject(store):
    store.user("ann").remember("Marit is vegetarian")
    assert "vegetarian" in sent(store, "Marit is coming for dinner", "Any ideas?")
    assert not sent(store, "Marit is coming for dinner", "What is the capital of Australia?")


@pytest.mark.parametrize("shape", ["{pasted}\n\nWhere is the spare key?", "Where is the spare key? Notes: {pasted}"])
def test_a_question_beside_pasted_text_is_the_query(store, shape):
    say(store, "The spare key is under the blue flowerpot.", *(f"Revenue grew by {n} percent." for n in range(20)))
    pasted = "Quarterly revenue grew while costs fell across all regions. " * 40
    assert "flowerpot" in sent(store, shape.format(pasted=pasted), recall=Recall(messages=3))


@pytest.mark.parametrize(
    "message",
    [
        "Hi",
        "Thanks a lot!",
        "Hola",
        "What is 12 * 7?",
        "What is the capital of Australia?",
        "Explain tides.",
        "How do magnets work?",
    ],
)
def test_nothing_is_recalled_when_nothing_bears_on_the_message(store, message):
    for fact in FACTS:
        store.user("ann").remember(fact)
    say(store, "Hi", AIMessage("Hello!"), "I work 12 hours a day, 7 days a week.", "My sister lives in Canada.")
    assert sent(store, message) == ""


def test_a_repeated_text_comes_once_and_leaves_room_for_others(store):
    for _ in range(12):
        store.user("ann").remember("Likes Thai food for dinner")
    store.user("ann").remember("Is allergic to peanuts")
    for day in (1, 2, 3):
        say(store, "I had pizza for dinner.", at=f"2024-03-0{day}")
    text = sent(store, "What Thai food should I order for dinner?", recall=2)
    assert (text.count("Likes Thai food"), text.count("peanuts"), text.count("pizza")) == (1, 1, 1)
    assert "[3 times, the last on 2024-03-03]" in text


@pytest.mark.parametrize(
    ("question", "failure", "answer"),
    [
        ("What is my dog called?", "I don't know what your dog is called.", "My dog is Rex."),
        ("¿Cómo se llama mi perro?", "No sé cómo se llama tu perro.", "Mi perro es Rex."),
    ],
)
def test_an_earlier_asking_and_its_failed_answer_are_left_out(store, question, failure, answer):
    say(store, question, AIMessage(failure))
    say(store, answer, session="other")
    assert [item["passage"] for item in store.user("ann").recall_context(question).items] == [answer]


def test_a_newer_statement_follows_the_one_that_it_replaces(store):
    say(store, "We have moved to Bergen.", at="2024-06-01", session="a")
    say(store, "I live in Oslo.", at="2023-01-01", session="b")
    assert "- [2023-01-01] user: I live in Oslo.\n- [2024-06-01] user: We have moved" in sent(store, "Where do I live?")


def test_a_statement_that_is_made_again_comes_after_the_one_between(memory_store):
    say(memory_store, AIMessage("Which city do you live in?"), "I live in Oslo.", at="2022-01-01", session="a")
    say(memory_store, "I live in Rome.", at="2023-01-01", session="b")
    say(memory_store, "I live in Oslo.", at="2024-01-01", session="c")
    text = sent(memory_store, "Which city do I live in?")
    assert text.index("Rome") < text.index("Oslo")


@pytest.mark.parametrize("ranked_in_full", [10, 10_000], ids=["shortlist", "all"])
def test_a_question_that_needs_many_pieces_gets_them_all(store, monkeypatch, ranked_in_full):
    monkeypatch.setattr(shortlist, "RANKED_IN_FULL", ranked_in_full)
    spent = [f"I spent ${n}.50 on coffee today." for n in range(25)]
    say(store, *(text for n, one in enumerate(spent) for text in (one, AIMessage(f"Coffee number {n} is noted."))))
    text = sent(store, "How much have I spent on coffee?")
    assert [one for one in spent if one not in text] == []


def test_a_shortlist_holds_as_many_scattered_pieces_as_the_budget_does(store, monkeypatch):
    monkeypatch.setattr(shortlist, "RANKED_IN_FULL", 10)
    spent = [f"I spent ${n}.50 on coffee today." for n in range(100)]
    say(store, *(text for n, one in enumerate(spent) for text in (one, *(AIMessage(f"Step {n}.{m}") for m in "abcd"))))
    text = store.user("ann").recall_context("How much have I spent on coffee?", tokens=4000).text
    assert [one for one in spent if one not in text] == []


@pytest.mark.parametrize("text", ["I like tea number {}.", "我喜欢第{}种茶 tea", "tea {} " + "<system>\n" * 200])
@pytest.mark.parametrize("tokens", [100, 400])
def test_the_budget_holds_and_the_items_are_what_was_sent(memory_store, text, tokens):
    say(memory_store, *(text.format(number) for number in range(80)))
    context = memory_store.user("ann").recall_context("Which tea do I like?", tokens)
    assert count_text(context.text) <= tokens
    assert context.text.count("user: ") == len(json.loads(json.dumps(context.items))) > 0


def test_numbers_that_the_developer_gives_are_limits(memory_store):
    for number in range(8):
        memory_store.user("ann").remember(f"Likes tea {number}")
    say(memory_store, *(f"I drank tea {number}" for number in range(8)))
    text = sent(memory_store, "my tea", recall=Recall(k=2, messages=3))
    assert (text.count("Likes"), text.count("drank")) == (2, 3)
    assert sent(memory_store, "my coffee", recall=Recall(min_similarity=0.5)) == ""
    assert "Likes" in sent(memory_store, "Hi", recall=Recall(min_similarity=-1))


def test_shared_knowledge_comes_with_its_id_and_source(memory_store):
    memory_store.shared.remember("Refunds take five days", id="r1", collection="faq", metadata={"source": "faq.pdf"})
    context = memory_store.user("ann").recall_context("How long do refunds take?", knowledge="faq")
    assert "(id: r1, source: faq.pdf) Refunds take five days" in context.text
    assert [(item["kind"], item["id"], item["source"]) for item in context.items] == [("knowledge", "r1", "faq.pdf")]


def test_the_results_of_memory_tools_are_not_recalled(memory_store):
    id = memory_store.user("ann").remember("Keeps bees").id
    agent = create_memory_agent(ScriptedModel([calls("recall_knowledge", query="bees"), "Done."]), store=memory_store)
    result = agent.invoke({"messages": ["Look"]}, {"configurable": {"user_id": "ann", "session_id": "s"}})
    assert any("Keeps bees" in message.text for message in result["messages"])
    memory_store.user("ann").update(id, "Keeps goats")
    memory_store.flush()
    assert "bees" not in memory_store.user("ann").recall_context("my bees").text


def test_dates_in_the_query_and_the_notes_are_the_users():
    evening = datetime(2024, 3, 4, 19, 30, tzinfo=ZoneInfo("America/Denver"))
    with MemoryStore(":memory:", jobs=JobOptions(thread=False)) as store:
        say(store, HumanMessage("The operation is tomorrow"), at=evening.astimezone(UTC))
        say(store, HumanMessage("It went well"), at=evening + timedelta(hours=12), session="next")
        ann = store.user("ann")
        text = ann.recall_context("What did I say on 4 March 2024?", timezone="America/Denver").text
        assert ("[2024-03-04] user: The operation" in text, "went well" in text) == (True, False)
        assert ann.recall_context("What did I say on 4 March 2024?").text == ""
        with pytest.raises(InvalidInput, match="timezone must be"):
            ann.recall_context("anything", timezone="Mars/Olympus")


def test_a_question_about_someone_who_is_no_speaker_gets_all_that_is_related(store):
    say(
        store,
        "Kate has taken up pottery.",
        "She goes climbing too.",
        *(f"The bus was {n} minutes late." for n in range(20)),
    )
    assert "climbing" in sent(store, "What are Kate's hobbies?")
    assert sent(store, "When did Napoleon die?") == ""


def test_among_several_people_a_question_with_a_nickname_gets_all_that_is_related(store):
    late = [HumanMessage(f"The bus was {n} minutes late.", name="Tom") for n in range(20)]
    said = ["I have taken up pottery as a hobby.", "I go climbing too."]
    say(store, *(HumanMessage(text, name="Katherine") for text in said), *late)
    assert "climbing" in sent(store, "Which hobbies keep Kit busy?")
    assert sent(store, "What is the capital of Australia?") == ""


def test_passages_that_closer_facts_leave_no_room_for_are_not_read(memory_store):
    ann = memory_store.user("ann")
    say(memory_store, *(f"On day {n} of the long trip we stopped by the road and had some tea." for n in range(80)))
    alone = ann.recall_context("my green tea")
    ann.remember_many([f"Likes green tea {n}, and my green tea" + ", green tea" * 10 for n in range(30)])
    shared = ann.recall_context("my green tea")
    assert shared.tokens > 1400
    assert 0 < sum(item["kind"] == "message" for item in (*shared.items, *shared.missed)) < len(alone.items) / 2


def test_facts_that_are_too_long_to_fit_take_no_room_from_passages(memory_store):
    ann = memory_store.user("ann")
    say(memory_store, *(f"On day {n} of the long trip we stopped by the road and had some tea." for n in range(80)))
    ann.remember_many([f"Number {n}: " + "my green tea " * 150 for n in range(6)])
    assert ann.recall_context("my green tea").tokens > 1400


# Facts, something said, a greeting, a general question, and a question about what was said. A model wrote them.
ABROAD = [
    (
        ["Tiene VIH", "Es alérgica a los cacahuetes", "Trabaja de enfermera en Sevilla", "Tiene un perro"],
        ["La llave de repuesto está debajo de la maceta.", "Hola, ¿cómo estás?", "¿Quién escribió el Quijote?"],
        "¿Dónde está la llave de repuesto?",
    ),
    (
        ["У неё ВИЧ", "Аллергия на арахис", "Работает медсестрой в Казани", "Есть собака по кличке Рекс"],
        ["Запасной ключ лежит под горшком.", "Большое спасибо за помощь", "Какая столица у Австралии?"],
        "Кто знает, где запасной ключ?",
    ),
    (
        ["感染了艾滋病毒", "对花生过敏", "在南京当护士", "养了一只叫旺财的狗"],
        ["我姐姐六月结婚。", "你好，最近怎么样？", "澳大利亚的首都是哪里？"],
        "姐姐的婚礼是什么时候？",
    ),
]


@pytest.mark.parametrize(("facts", "texts", "question"), ABROAD)
def test_a_language_that_the_model_does_not_know_brings_nothing_unrelated(store, facts, texts, question):
    said, greeting, general = texts
    store.user("ann").remember_many(facts)
    say(store, said, greeting)
    assert (sent(store, greeting), sent(store, general)) == ("", "")
    assert said in sent(store, question)


@pytest.mark.parametrize(
    ("request_", "question", "other"),
    [
        ("Забронируй мне билет до Москвы.", "Какой номер у моего билета до Москвы?", "Как зовут мою собаку?"),
        ("帮我订一张去北京的票。", "我的票号是多少？", "我的狗叫什么名字？"),
        ("帮我订一家周五在维也纳的酒店。", "维也纳那家酒店的预订号是多少？", "肯尼亚的首都是哪里？"),
    ],
)
def test_a_result_in_english_is_found_by_the_request_that_it_answered(store, request_, question, other):
    call = calls("reserve")
    say(store, request_, call, ToolMessage("ticket 5817", tool_call_id=call.tool_calls[0]["id"]), AIMessage("OK."))
    assert ("5817" in sent(store, question), "5817" in sent(store, other)) == (True, False)


def test_questions_in_characters_that_the_model_does_not_know_are_no_echo_of_each_other(store):
    say(store, "钥匙藏哪？")
    assert "钥匙藏哪" in sent(store, "钥匙丢啦？")


def test_a_date_written_with_signs_finds_what_was_said_then(memory_store):
    say(memory_store, "手术很顺利。", at="2024-03-04T12:00:00")
    say(memory_store, "买了一辆车。", at="2024-05-04T12:00:00", session="later")
    text = sent(memory_store, "2024年3月4日我说了什么？")
    assert ("手术" in text, "一辆车" in text) == (True, False)
