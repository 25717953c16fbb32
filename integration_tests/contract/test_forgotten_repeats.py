"""A conversation goes on after a fact is forgotten. Only the user can bring the fact back."""

import json

import pytest
from langchain_core.messages import AIMessage

from integration_tests.contract.support import echo, texts, turn
from langchain_memtools import MemoryStore, transfer
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls

FORGET = calls("forget_knowledge", id="m")


def test_later_replies_and_questions_do_not_bring_it_back(store, ann, recalled):
    turn(store, "s", "I am allergic to cats", calls("remember_knowledge", content="Allergic to cats", id="m"), "OK.")
    ann.forget("m")
    reply = "You said that you are allergic to cats. You are allergic to penicillin too."
    turn(store, "s", "Do you still know that I am allergic to cats?", reply)
    turn(store, "s", "I told you to forget that I am allergic to cats!", "Sorry.")
    sent = recalled("What did I say I am allergic to? Cats or penicillin?")
    assert ("cats" in sent, "penicillin too" in sent) == (False, True)


def test_checking_in_a_new_conversation_that_it_is_gone_does_not_bring_it_back(store, ann, recalled):
    turn(store, "s", "I am allergic to cats", calls("remember_knowledge", content="Allergic to cats", id="m"), "OK.")
    ann.forget("m")
    reply = "I no longer store that you are allergic to cats. I know that you are allergic to penicillin."
    turn(store, "new", "Do you still know that I am allergic to cats?", reply)
    sent = recalled("What did I say I am allergic to? Cats or penicillin?")
    assert ("cats" in sent, "penicillin" in sent) == (False, True)


@pytest.mark.parametrize("session", ["s", "other"])
@pytest.mark.parametrize(
    "said",
    [
        "I am allergic to cats, sadly",
        "I am allergic to cats, so which pet suits me?",
        "Do not forget I am allergic to cats",
    ],
)
def test_a_user_who_states_it_again_is_heard(open_store, ann, recalled, session, said):
    store = open_store(model=ScriptedModel(echo), extract=True)
    ann.session("s").add_messages(["I am allergic to cats"])
    ann.forget(ann.remember("Is allergic to cats").id)
    store.user("ann").session(session).add_messages([said])
    assert said in recalled("Tell me about my trouble with cats")


@pytest.mark.parametrize(
    "script",
    [
        [("Forget my diabetes", FORGET.model_copy(update={"content": "I will drop your type 2 diabetes."}), "Done.")],
        [("Forget my health", calls("recall_knowledge", query="diabetes"), FORGET, "Done.")],
        [("Forget my health", FORGET, "I have forgotten that you have type 2 diabetes.")],
        [("Please forget my diabetes", "Are you sure?"), ("Yes", FORGET, "Done.")],
    ],
    ids=["before the call", "in a result", "in the reply", "after a question"],
)
def test_what_the_turn_that_forgot_it_said_is_not_recalled_from_the_next_turn(store, ann, recalled, script):
    ann.remember("Has type 2 diabetes", "m")
    for said in script:
        turn(store, "s", *said)
    turn(store, "s", "What did you forget?", "That you have type 2 diabetes. Your locker is still 5817.")
    sent = recalled("Do I have type 2 diabetes, and what is my locker?")
    assert ("diabet" in sent, "5817" in sent) == (False, True)


def test_a_memory_in_english_is_followed_through_a_conversation_in_chinese(store, ann, recalled):
    turn(store, "s", "我有糖尿病", calls("remember_knowledge", content="Has diabetes", id="m"), "糖尿病要注意饮食。")
    turn(store, "t", "我的储物柜是5817号", "好的。你有糖尿病，少吃糖。")
    turn(store, "s", "请忘记我的糖尿病", FORGET, "好的。")
    turn(store, "s", "你忘了什么？", "你有糖尿病。")
    sent = recalled("我有没有糖尿病？我的储物柜是几号？")
    assert ("糖尿病" in sent, "5817" in sent) == (False, True)


def test_the_extractor_is_not_shown_a_later_repeat(open_store, ann):
    model = ScriptedModel(echo)
    store = open_store(model=model, extract=True)
    chat = store.user("ann").session("s")
    chat.add_messages(["My gate code is ZEBRA"])
    ann.forget(ann.remember("The gate code is ZEBRA").id)
    chat.add_messages([AIMessage("Is your gate code still ZEBRA?"), "I row on Sundays"])
    store.flush()
    assert ("ZEBRA" in model.requests[0][-1].text, texts(ann.list())) == (False, ["I row on Sundays"])


def test_a_conversation_that_is_imported_goes_on_without_it(store, ann):
    ann.session("s").add_messages(["My gate code is ZEBRA"])
    ann.forget(ann.remember("The gate code is ZEBRA").id)
    with MemoryStore(":memory:", WordEmbeddings(256)) as copy:
        transfer.import_lines(copy, map(json.dumps, transfer.export_lines(getattr(store, "target", store))))
        copy.user("ann").session("s").add_messages([AIMessage("Your gate code is ZEBRA. The gate is green.")])
        copy.flush()
        assert [hit.passage for hit in copy.user("ann").recall_messages("gate")] == ["[…] The gate is green."]


def test_what_the_user_says_after_an_expiry_is_heard_though_no_worker_has_swept_it(ann, clock, recalled):
    ann.session("s").add_messages(["I am staying at Hotel Zebra"])
    ann.remember("Is staying at Hotel Zebra", ttl=60)
    clock.advance(86400)
    ann.session("t").add_messages(["I am staying at Hotel Zebra again"])
    sent = recalled("Where am I staying? Which hotel?")
    assert (sent.count("Zebra"), "Zebra again" in sent) == (1, True)


def test_an_expired_memory_is_withheld_though_its_id_is_used_again_before_the_sweep(ann, clock, recalled):
    ann.session("s").add_messages(["I am staying at Hotel Zebra"])
    ann.remember("Is staying at Hotel Zebra", "hotel", ttl=60)
    clock.advance(61)
    ann.remember("Is staying at Hotel Okapi", "hotel")
    sent = recalled("Where am I staying? Which hotel?")
    assert ("Zebra" in sent, "Okapi" in sent, texts(ann.list())) == (False, True, ["Is staying at Hotel Okapi"])
