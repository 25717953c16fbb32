"""What is forgotten, or has expired, is not recalled or extracted again, and nothing else is hidden with it."""

import json
import struct

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from integration_tests.contract.support import Breakable, echo, everything_in, facts, texts, turn
from langchain_memtools import (
    ChatMessageHistory,
    ForgetTool,
    MemoryStore,
    NotFound,
    RecallMessagesTool,
    RememberTool,
    SourcesTool,
    create_agent_executor,
    transfer,
)
from langchain_memtools.interop.transfer.lines import bytes_text
from langchain_memtools.search.terms import query_terms
from langchain_memtools.storage.transaction import walk
from langchain_memtools.store.internals import runtime_of
from testkit.embeddings import WordEmbeddings
from testkit.graphs import memory_graph, speaking
from testkit.models import ScriptedModel, calls
from testkit.tool_calls import use


def test_forgetting_one_fact_hides_no_fact_that_is_like_it(open_store, store, ann, recalled):
    extracting = open_store(model=ScriptedModel(echo), extract=True)
    said = ["I am allergic to penicillin", "I am allergic to cats", "My sister lives in Bergen", "I love cats"]
    extracting.user("ann").session("s").add_messages(said)
    for fact in ("The user is allergic to cats", "Sister lives in Oslo"):
        ann.forget(ann.remember(fact).id)
    sent = recalled("What am I allergic to, and where does my sister live?")
    assert ("penicillin" in sent, "Bergen" in sent, "allergic to cats" in sent) == (True, True, False)
    extracting.flush()
    assert sorted(texts(ann.list())) == sorted({*said} - {"I am allergic to cats"})


@pytest.mark.parametrize(
    ("forgotten", "kept"),
    [
        ("Ich bin allergisch gegen Katzen", "Ich bin allergisch gegen Penicillin"),
        ("Je suis allergique aux chats", "Je suis allergique aux noix"),
        ("My daughter's birthday party is on 9 June", "My son's birthday party is on 3 June"),
    ],
)
def test_forgetting_hides_no_other_fact_of_the_same_form(ann, recalled, forgotten, kept):
    ann.session("s").add_messages([forgotten, kept])
    ann.forget(ann.remember(forgotten).id)
    sent = recalled(" ".join(kept.split()[:4]) + "?")
    assert (kept.split()[-1] in sent, forgotten.split()[-2] + " " + forgotten.split()[-1] in sent) == (True, False)


def test_a_reply_is_withheld_that_has_another_form_of_the_users_word(store, ann, recalled):
    saving = calls("remember_knowledge", content="Is pregnant", id="m")
    turn(store, "s", "Estoy embarazada", saving, "¡Felicidades por tu embarazo!")
    assert "Felicidades" in recalled("¿Cómo va mi embarazo?")
    ann.forget("m")
    assert "Felicidades" not in recalled("¿Cómo va mi embarazo?")


def test_many_forgotten_facts_hide_nothing_that_did_not_say_them(ann, recalled):
    ann.session("s").add_messages(["The spare key is under the blue flowerpot"])
    ann.remember_many([f"Stamp item{n}x" for n in range(500)])
    assert len(ann.forget_similar("Stamp", threshold=0.1, dry_run=False)) == 500
    assert "flowerpot" in recalled("Where is the spare key?")


@pytest.mark.parametrize("indexed", [True, False])
def test_what_a_tool_saved_is_forgotten_with_the_words_that_said_it(store, ann, recalled, indexed):
    said = "I was diagnosed as diabetic. My locker is number 5817."
    saving = calls("remember_knowledge", content="Has type 2 diabetes")
    turn(store, "s", said, saving, "Noted that you are diabetic. Locker 5817 is yours.")
    turn(store, "t", "Any dessert ideas?", "Since you are diabetic, skip the cake.")
    (memory,) = ann.list(include_sources=True)
    assert texts(memory.sources[0].messages) == [said]
    if indexed:
        assert "diagnosed as diabetic" in recalled("Was I diagnosed with anything?")
    ann.forget(memory.id)
    sent = recalled("Am I diabetic, and what is my locker number?")
    assert ("diabet" in sent, "5817" in sent) == (False, True)
    assert texts(ann.session("s").transcript())[0] == said


def test_a_source_is_withheld_though_it_shares_no_word_with_the_memory(store, ann, recalled):
    saving = calls("remember_knowledge", content="Has coeliac disease")
    turn(store, "s", "Gluten makes me ill", saving, "No gluten from now on.")
    assert "ill" in recalled("Can I eat gluten?").split()
    ann.forget(ann.list().items[0].id)
    assert "gluten" not in recalled("Can I eat gluten?").lower()


def test_the_agent_forgets_when_asked_and_neither_request_nor_reply_brings_it_back(open_store, ann, recalled):
    store = open_store(model=ScriptedModel(echo), extract=True)
    ann.remember("Has type 2 diabetes", "health")
    request = "Please forget my diabetes. My locker is number 5817."
    turn(store, "s", request, calls("forget_knowledge", id="health"), "I no longer know that you have type 2 diabetes.")
    store.flush()
    assert "diabet" not in str(texts(ann.list()))
    sent = recalled("Do I have diabetes, and what is my locker number?")
    assert ("diabet" in sent, "5817" in sent) == (False, True)


@pytest.mark.parametrize("adapter", ["graph", "executor"])
def test_a_turn_that_is_stored_after_its_tools_ran_is_followed_too(store, ann, recalled, adapter):
    real = getattr(store, "target", store)
    tools = [RememberTool(store=real), ForgetTool(store=real)]

    def run(session, text, *replies):
        if adapter == "graph":
            memory_graph(real, ScriptedModel(replies), tools).invoke({"messages": text}, speaking("ann", session))
        else:
            history = ChatMessageHistory(real, session, "ann")
            executor = create_agent_executor(ScriptedModel(replies), tools, memory=lambda user_id, session_id: history)
            executor.invoke({"input": text}, speaking("ann", session))

    run("s", "Gluten makes me ill", calls("remember_knowledge", content="Is coeliac", id="m"), "No gluten, then.")
    (source,) = ann.sources("m")
    assert texts(source.messages) == ["Gluten makes me ill"]
    ann.session("s").rewind(source.message_ids[0])
    assert list(ann.list()) == []
    ann.session("s").switch(source.message_ids[0])
    run("t", "Forget that I am coeliac", calls("forget_knowledge", id="m"), "I forgot that gluten is bad for you.")
    sent = recalled("Am I coeliac, or can I eat gluten?").lower()
    assert ("gluten" in sent, "coeliac" in sent, list(ann.list())) == (False, False, [])


def test_a_sentence_with_two_facts_keeps_the_other(ann, recalled):
    ann.session("s").add_messages(["I keep bees and wasps, and my locker is number 5817"])
    ann.forget(ann.remember("Keeps bees").id)
    sent = recalled("What do I keep, and what is my locker number?")
    assert ("bees" in sent, "wasps" in sent, "5817" in sent) == (False, False, True)


def test_the_tools_leave_the_forgotten_out(store, ann):
    saving = [calls("remember_knowledge", content=text, id=text) for text in ("Keeps bees", "Plays chess")]
    turn(store, "s", "I keep bees. I play chess.", *saving, "Noted.")
    store.flush()
    ann.forget("Keeps bees")
    real = getattr(store, "target", store)
    for result in (
        use(SourcesTool(store=real), id="Plays chess"),
        use(RecallMessagesTool(store=real), query="bees chess"),
    ):
        assert ("bees" in f"{result.content} {result.artifact}", "I play chess" in result.content) == (False, True)


def test_expiry_withholds_the_words_at_once_with_no_worker(store, ann, clock, open_store):
    ann.session("s").add_messages([HumanMessage("I am staying at Hotel Zebra"), AIMessage("Enjoy the Zebra!")])
    ann.remember("Is staying at Hotel Zebra", ttl=60)
    store.flush()
    clock.advance(61)
    assert "Zebra" not in turn(store, "later", "Which hotel am I staying at? Enjoy?")


@pytest.mark.parametrize("skew", [-3600, 30])
def test_forgetting_does_not_depend_on_the_writers_clock(ann, clock, recalled, skew):
    ann.session("s").add_messages(["My gate code is ZEBRA"], at=clock.now + skew)
    ann.forget(ann.remember("The gate code is ZEBRA").id)
    assert "ZEBRA" not in recalled("What is the gate code?")
    ann.session("s").add_messages(["My gate code is ZEBRA, as I said"], at=clock.now + skew)
    assert "ZEBRA, as I said" in recalled("What is the gate code?")


def test_every_version_and_a_branch_that_comes_back_stay_forgotten(ann, recalled):
    chat = ann.session("s")
    chat.add_messages([HumanMessage("I live in Oslo", id="old")])
    chat.rewind("old")
    chat.add_messages(["I live in Bergen"])
    ann.remember("Lives in Oslo", "home")
    ann.update("home", "Lives in Bergen")
    ann.forget("home")
    assert "Bergen" not in recalled("Where do I live?")
    chat.switch("old")
    assert "Oslo" not in recalled("Where do I live?")


def test_messages_true_deletes_every_copy_and_no_other_message(store, store_url, ann):
    turn(store, "s", "My gate code is ZEBRA", calls("remember_knowledge", content="Gate code: ZEBRA"), "ZEBRA it is.")
    turn(store, "s", "I row on Sundays", "Good exercise.")
    turn(store, "t", "Look it up", calls("recall_knowledge", query="entry"), "Done.")
    store.flush()
    memory = ann.forget(ann.list().items[0].id, messages=True)
    assert "ZEBRA" not in everything_in(store_url)
    assert texts(ann.session("s").transcript()) == ["I row on Sundays", "Good exercise."]
    with pytest.raises(NotFound):
        ann.forget(memory.id, messages=True)


def test_forgetting_works_while_the_embedding_model_is_down(open_store, recalled):
    embeddings = Breakable(256)
    ann = open_store(embeddings=embeddings).user("ann")
    ann.session("s").add_messages([HumanMessage("My gate code is ZEBRA"), AIMessage("ZEBRA, got it.")])
    ann.remember("The gate code is ZEBRA", "code")
    embeddings.calls_left = 0
    ann.forget("code")
    assert "ZEBRA" not in recalled("What is the gate code? Got it?")


def test_a_fact_that_is_forgotten_while_the_extractor_thinks_is_not_stored(open_store, ann):
    def reply(request):
        if not ann.list():
            return facts()
        ann.forget("code")
        return facts("The gate code is ZEBRA")

    store = open_store(model=ScriptedModel(reply), extract=True)
    ann.remember("The gate code is ZEBRA", "code")
    store.user("ann").session("s").add_messages(["My gate code is ZEBRA"])
    store.flush()
    assert (list(ann.list()), store.jobs.list()) == ([], [])


@pytest.mark.parametrize("route", ["job", "recall", "import"])
def test_a_mark_of_format_1_is_settled_once_and_hides_only_what_it_stood_for(store, ann, clock, recalled, route):
    said = ["I am allergic to cats", AIMessage("No cats, then."), "I am allergic to penicillin"]
    ann.session("s").add_messages(said, at=clock.now - 100)
    ann.session("t").add_messages(["Still allergic to cats, sadly"], at=clock.now + 100)
    real = getattr(store, "target", store)
    runtime = runtime_of(real)
    bits = struct.pack("<2I", *sorted(term & 0xFFF for term in query_terms("allergic cats")))
    if route == "import":
        mark = {"type": "forgotten", "user": "ann", "key": ["-", "a"], "body": clock.now, "terms": bytes_text(bits)}
        lines = [{"type": "header", "format": "langchain-memtools", "version": 1}, mark, {"type": "end"}]
        assert transfer.import_lines(real, map(json.dumps, lines)).unreadable == []
    else:
        runtime.transact("ann", lambda tx: tx.put("forgotten", "-", "a", str(clock.now), terms=bits))
        if route == "job":
            runtime.enqueue("ann", "upgrade", "")
            store.flush()
        else:
            assert "I am allergic to cats" not in recalled("What am I allergic to?")
    assert [record.terms for record in walk(runtime.records, "ann", "forgotten")] == [b""]
    sent = recalled("Am I allergic to cats?")
    assert [text in sent for text in ("I am allergic to cats", "No cats", "penicillin", "Still")] == [0, 0, 1, 1]


def test_an_export_keeps_the_forgotten_withheld(store, ann):
    ann.remember("The gate code is ZEBRA", "code")
    turn(store, "s", "Forget gate code ZEBRA", calls("forget_knowledge", id="code"), "Gate code ZEBRA is forgotten.")
    with MemoryStore(":memory:", WordEmbeddings(256)) as copy:
        transfer.import_lines(copy, map(json.dumps, transfer.export_lines(getattr(store, "target", store))))
        copy.user("ann").session("t").add_messages(["The gate is green"])
        copy.flush()
        sent = turn(copy, "asking", "What is the gate code?")
        assert ("ZEBRA" in sent, "green" in sent) == (False, True)
