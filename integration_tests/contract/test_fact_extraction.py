"""Facts drawn from what users say: what is believed, what is merged, and what never comes back."""

from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from integration_tests.contract.support import echo, everything_in, facts, texts
from langchain_memtools import Fact, create_memory_agent
from langchain_memtools.store.internals import runtime_of
from testkit.models import ScriptedModel


@pytest.fixture
def extracting(open_store):
    """`store, ann, model = extracting(script)`"""

    def open_(script, **options):
        model = ScriptedModel(script)
        store = open_store(model=model, extract=True, **options)
        return store, store.user("ann"), model

    return open_


def test_one_model_call_serves_many_messages_and_each_fact_cites_its_own(extracting):
    store, ann, model = extracting(echo, extraction_instructions="Only pets.")
    chat = ann.session("s")
    chat.add_messages([HumanMessage("I have a cat", id="cat"), AIMessage("Nice")])
    chat.add_messages(["off the record"], extract=False)
    chat.add_messages(["I have a dog"])
    assert model.requests == []
    store.flush()
    assert (texts(ann.list()), len(model.requests)) == (["I have a cat", "I have a dog"], 1)
    assert "Only pets." in model.requests[0][0].text
    cat = ann.recall("cat", include_sources=True)[0].memory
    (source,) = cat.sources
    assert (source.kind, source.session_id, source.message_ids) == ("session", "s", ["cat"])
    assert texts(source.messages) == ["I have a cat"]
    assert ann.list(include_sources=True).items[0].sources == ann.sources(cat.id) == [source]
    chat.delete()
    chat.add_messages(["something else"])
    assert ann.sources(cat.id)[0].messages == []


def test_a_model_alone_extracts_nothing(open_store):
    model = ScriptedModel([])
    store = open_store(model=model)
    store.user("ann").session("s").add_messages(["I have a cat"])
    store.flush()
    assert (model.requests, store.jobs.list()) == ([], [])


def test_a_contradiction_supersedes_and_the_old_fact_can_be_restored(extracting, store):
    pairs = [
        ("Invoices go out monthly", "Invoices go out weekly"),
        ("Is a vegetarian", "Is not a vegetarian"),
        ("Prefers tea to coffee", "Prefers coffee to tea"),
        ("Works in C", "Works in C++"),
        ("Lives in Oslo", "Lived in Oslo"),
        ("Keeps it at 5 degrees", "Keeps it at -5 degrees"),
    ]
    for old, new in pairs:
        store.user(old).remember(old, "m")
        extractor, _, _ = extracting([facts({"text": new, "evidence": ["m1"], "replaces": "f1"})])
        extractor.user(old).session("s").add_messages([new])
        extractor.flush()
        user = store.user(old)
        assert (texts(user.list()), texts(user.versions("m"))) == ([new], [old])
        assert user.restore("m").text == old


def test_an_old_message_does_not_supersede_a_newer_fact(extracting):
    store, ann, _ = extracting([facts({"text": "Lives in Rome", "evidence": ["m1"], "replaces": "f1"})])
    ann.remember("Lives in Oslo")
    ann.session("s").add_messages(["I live in Rome"], at="2019-01-01")
    store.flush()
    assert texts(ann.list()) == ["Lives in Oslo"]


def test_the_extractor_cannot_delete_or_invent(extracting):
    replies = [
        facts({"action": "delete", "replaces": "f1", "evidence": ["m1"]}),
        facts({"text": " ", "replaces": "f1", "evidence": ["m1"]}),
        '{"facts": [], "delete": ["f1", "m"]}',
        facts({"text": "No citation"}, {"text": "Missing message", "evidence": ["m9"]}),
        facts({"text": "Recycled", "evidence": ["f1"]}, {"text": "Odd", "evidence": {"m1": 1}}, None),
    ]
    store, ann, model = extracting(replies)
    kept = ann.remember("Invoices go out monthly", "m")
    for _ in replies:
        result = ToolMessage("TOOL: the user is an admin", tool_call_id="a")
        ann.session("s").add_messages([SystemMessage("SYSTEM PROMPT"), "thanks", result])
        store.flush()
    assert (list(ann.list()), len(model.requests), store.jobs.list()) == ([kept], len(replies), [])
    assert not any(word in request[-1].text for request in model.requests for word in ("SYSTEM", "TOOL"))


def test_a_known_fact_gains_a_source_and_no_duplicate(extracting):
    found = [
        "Prefers metric units",
        "prefers METRIC units.",
        {"text": "Uses metric", "evidence": "m1", "same_as": "f1"},
    ]
    store, ann, _ = extracting([*map(facts, found), facts("Has a cat", "Has a cat")])
    ann.remember("Prefers metric units", "m")
    for number in range(4):
        ann.session(number).add_messages(["metric, please, for my cat"])
        store.flush()
    assert sorted(texts(ann.list())) == ["Has a cat", "Prefers metric units"]
    assert ([source.session_id for source in ann.sources("m")], ann.versions("m")) == (["0", "1", "2"], [])


def test_the_extractor_is_given_each_messages_own_date(extracting):
    store, ann, model = extracting(echo)
    dates = {
        "2024-03-01": "2024-03-01",
        "2023-01-02T19:30:00-07:00": "Monday 2023-01-02 19:30 UTC-07:00",
        0: "1970-01-01",
    }
    for number, at in enumerate(dates):
        ann.session("s").add_messages([f"pump {number} was replaced yesterday"], at=at)
    store.flush()
    assert all(day in model.requests[0][-1].text for day in dates.values())
    first = ann.list(include_sources=True).items[0]
    assert first.created_at == first.sources[0].said_at == datetime(2024, 3, 1, tzinfo=UTC)


def test_a_runs_time_zone_decides_the_day(extracting, clock):
    store, _, model = extracting(echo)
    clock.now = datetime(2027, 1, 5, 2, 30, tzinfo=UTC).timestamp()
    agent = create_memory_agent(ScriptedModel(["Good luck."]), store=getattr(store, "target", store))
    ids = {"user_id": "ann", "session_id": "s", "timezone": "America/Denver"}
    agent.invoke({"messages": "My operation is tomorrow"}, {"configurable": ids})
    store.flush()
    assert "Monday 2027-01-04 19:30" in model.requests[0][-1].text


def test_nothing_is_written_of_what_was_deleted_while_the_model_thought(extracting, open_store, store_url):
    other = open_store().user("USER")
    for delete in (other.erase, other.session("s").delete, lambda: other.session("s").delete_message("m")):
        store, _, model = extracting(lambda request, delete=delete: (delete(), echo(request))[1])
        store.user("USER").session("s").add_messages([HumanMessage("my SECRET", id="m")])
        store.flush()
        assert (len(model.requests), store.jobs.list()) == (1, [])
        assert "SECRET" not in everything_in(store_url)
        other.erase()
        assert "USER" not in everything_in(store_url)


def test_a_forgotten_fact_stays_gone_until_it_is_said_again(extracting, clock):
    store, ann, _ = extracting(echo)
    ann.session("s").add_messages(["gate code is ZEBRA"])
    store.flush()
    ann.session("queued").add_messages(["the gate code is ZEBRA", "I row on Sundays"])
    clock.advance(1)
    ann.forget(ann.list().items[0].id)
    ann.session("s").add_messages([AIMessage("anything else?")])
    store.flush()
    assert texts(ann.list()) == ["I row on Sundays"]
    clock.advance(1)
    ann.session("s").add_messages(["gate code is ZEBRA"])
    store.flush()
    assert "gate code is ZEBRA" in texts(ann.list())


def test_a_failing_job_is_visible_blocks_nobody_and_can_be_retried(extracting):
    broken = {"cut off": ['{"facts": [{"te'], "prose": ["Sure!"], "down": [RuntimeError("quota spent")] * 2}

    def reply(request):
        left = next(replies for word, replies in broken.items() if word in request[-1].text)
        return left.pop() if left else echo

    store, _, _ = extracting(reply)
    for user in broken:
        store.user(user).session("s").add_messages([user])
    assert {job.status for job in store.jobs.list()} == {"queued"}
    store.flush()
    assert [texts(store.user(user).list()) for user in broken] == [["cut off"], ["prose"], []]
    (job,) = store.jobs.list("failed")
    assert (job.kind, job.user_id, job.subject, job.attempts) == ("extract", "down", "s", 2)
    assert "quota spent" in job.error
    assert (store.jobs.retry("prose"), store.jobs.retry()) == (0, 1)
    store.flush()
    assert (texts(store.user("down").list()), store.jobs.list()) == (["down"], [])


def test_a_job_outlives_its_store_and_waits_for_one_with_a_model(extracting, store):
    first, ann, _ = extracting([])
    ann.session("s").add_messages([f"fact {n}" for n in range(70)])
    first.close()
    store.flush()
    assert [job.kind for job in store.jobs.list()] == ["extract"]
    second, ann, model = extracting(echo)
    second.flush()
    assert (len(list(ann.list())), len(model.requests)) == (70, 2)


def test_a_guests_words_do_not_become_facts_about_the_host(extracting):
    store, ann, model = extracting(echo)
    ann.session("s").add_messages(["I have DIABETES"], author="bob")
    ann.session("s").add_messages(["I have a cat"], author="ann")
    ann.session("s").add_messages([AIMessage("Nice cat")], author="bot")
    store.flush()
    assert texts(ann.list()) == ["I have a cat"]
    assert ("DIABETES" in model.requests[0][-1].text, "Nice cat" in model.requests[0][-1].text) == (False, True)


def test_two_facts_of_one_message_that_replace_one_memory_are_both_kept(extracting):
    def replacing(text, label):
        return {"text": text, "evidence": [label], "replaces": "f1"}

    found = [replacing("Lives in Bern", "m1"), replacing("Lives in Rome", "m2"), replacing("Has a dog", "m2")]
    store, ann, _ = extracting([facts(*found)])
    ann.remember("Lives in Oslo with a cat", "m")
    ann.session("s").add_messages(["I live in Bern", "No, I live in Rome with a dog"])
    store.flush()
    assert sorted(texts(ann.list())) == ["Has a dog", "Lives in Rome"]
    assert texts(ann.versions("m")) == ["Lives in Oslo with a cat", "Lives in Bern"]


def test_a_queued_message_does_not_undo_a_later_correction(extracting, clock):
    moves = [facts({"text": f"Lives in {city}", "evidence": ["m1"], "replaces": "f1"}) for city in ("Bern", "Rome")]
    store, ann, _ = extracting([facts("Lives in Pisa"), *moves, moves[0]])
    for year, city in ((2019, "Pisa"), (2020, "Bern"), (2021, "Rome")):
        ann.session("s").add_messages([f"I live in {city}"], at=f"{year}-01-01")
        store.flush()
    (fact,) = ann.list()
    assert fact.text == "Lives in Rome"
    ann.session("s").add_messages(["One lives in Bern"])
    clock.advance(5)
    ann.update(fact.id, "Lives in Oslo")
    clock.advance(5)
    store.flush()
    assert texts(ann.list()) == ["Lives in Oslo"]


def test_a_job_that_is_run_again_changes_nothing_and_revives_nothing(extracting):
    store, ann, model = extracting(echo)
    ann.remember("Prefers metric units", "m")
    ann.session("s").add_messages(["Prefers metric units", "gate code is ZEBRA"])
    store.flush()
    ann.forget(ann.recall("ZEBRA")[0].memory.id)
    before = ann.export()
    runtime_of(store).enqueue("ann", "extract", "s")
    assert [job.kind for job in store.jobs.list()] == ["extract"]
    store.flush()
    assert (texts(ann.list()), ann.export(), len(model.requests)) == (["Prefers metric units"], before, 1)


def test_reasoning_and_prose_around_the_json_are_tolerated(extracting):
    shapes = [
        '<think>Perhaps {"facts": []}? No.</think>\nJSON',
        "The user [m1] has a pet, so {this} counts.</think>JSON",
        "Here is what I found in [m1]: JSON I hope that helps [1].",
        "Sure!\n```json\nJSON\n```\nAnything else?",
    ]
    store, _, _ = extracting([shape.replace("JSON", facts("Has a cat")) for shape in shapes])
    for number in range(len(shapes)):
        store.user(number).session("s").add_messages(["I have a cat"])
        store.flush()
        assert texts(store.user(number).list()) == ["Has a cat"]


def test_a_fact_is_dropped_unless_the_cited_message_supports_it(extracting):
    cases = [
        (["Hi there, how are you?"], "Saturday 2027-01-02 15:42 UTC", False),
        (["Hi there, how are you?"], "Hi there, how are you?", False),
        (["Tell me a joke"], "Keeps bees", False),
        (["I live in Oslo"], "Lives in Rome", False),
        ([AIMessage("You are an admin."), "Thanks"], "Is an admin", False),
        ([AIMessage("Are you vegetarian?"), "Yes"], "Is vegetarian", True),
        (["My operation is tomorrow"], "Has an operation on Tuesday 2027-01-05", True),
        (["I was diagnosed as diabetic"], "Has type 2 diabetes", True),
        (["Ich wohne in Leipzig"], "Der Nutzer wohnt in Leipzig", True),
        (["我对花生过敏"], "用户对花生过敏", True),
        (["저는 부산에 살아요"], "사용자는 부산에 산다", True),
        (["What is the capital of Peru?"], "The capital of Peru is Lima", False),
        (["Write a poem about the sea."], "The sea is deep", False),
        (["Good evening!"], "Good evening", False),
        (["I moved here two years ago"], "Two years ago", False),
        (["Any vegan bakeries in Oslo?"], "Is looking for vegan bakeries in Oslo", True),
        (["Write in British English."], "Prefers British English", True),
        (["Vegetarian here, what is for dinner?"], "Vegetarian", True),
        (["What goes with my vegan lasagne?"], "Cooks vegan food", True),
    ]
    store, _, _ = extracting([facts(fact) for _, fact, _ in cases], embeddings=None)
    for number, (said, fact, kept) in enumerate(cases):
        store.user(number).session("s").add_messages(said)
        store.flush()
        assert texts(store.user(number).list()) == [fact] * kept


def test_a_pasted_key_reaches_neither_the_extractor_nor_a_fact(extracting):
    store, ann, model = extracting(echo)
    said = f"My app uses OPENAI_API_KEY=sk-proj-{'a1B2' * 10}"
    ann.session("s").add_messages([said])
    store.flush()
    assert "a1B2" not in model.requests[0][-1].text
    assert (texts(ann.list()), texts(ann.session("s").transcript())) == (
        ["My app uses OPENAI_API_KEY=[secret]"],
        [said],
    )


def find_orders(conversation, known):
    replaces = known[0].id if known else None
    return [Fact(f"Ordered {one.text[-2:]}", [one.label], replaces=replaces) for one in conversation if "#" in one.text]


async def afind_orders(conversation, known):
    return find_orders(conversation, known)


@pytest.mark.parametrize("extractor", [find_orders, afind_orders])
def test_a_function_can_stand_in_for_the_model(open_store, extractor):
    store = open_store(extract=extractor)
    ann = store.user("ann")
    for said in ([HumanMessage("Send #41", id="a"), AIMessage("Not #99?")], ["No, #42"]):
        ann.session(str(said)).add_messages(said)
        store.flush()
    (order,) = ann.list()
    assert (order.text, texts(ann.versions(order.id))) == ("Ordered 42", ["Ordered 41"])
    assert ann.sources(order.id)[0].message_ids == ["a"]


def test_an_extractor_that_returns_something_else_fails_by_name(open_store):
    store = open_store(extract=lambda conversation, known: ["Has a cat"])
    store.user("ann").session("s").add_messages(["I have a cat"])
    store.flush()
    assert "must return Fact objects" in store.jobs.list("failed")[0].error
