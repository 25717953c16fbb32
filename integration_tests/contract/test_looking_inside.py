"""What an inspector needs of a conversation: a message's surroundings, its forks, and what would be sent."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from integration_tests.contract.test_branches_and_paging import say
from langchain_memtools import Everything, NotFound, Window
from langchain_memtools.conversations.codec import draft_of
from langchain_memtools.store.internals import writer_of


def around(chat, message_id, before, after):
    earlier, event, later = chat.around(message_id, before, after)
    return [one.id for one in earlier], event.id, [one.id for one in later]


def test_a_message_comes_with_its_neighbours_on_its_own_branch(ann):
    chat = ann.session("s")
    say(chat, "hello", "tea")
    chat.add_messages([HumanMessage("more", id=str(n)) for n in range(300)])
    chat.rewind("tea")
    say(chat, "coffee")
    assert around(chat, "re hello", 5, 1) == (["hello"], "re hello", ["coffee"])  # past a gap of 600 seqs
    assert around(chat, "coffee", 1, 5) == (["re hello"], "coffee", ["re coffee"])
    assert around(chat, "re tea", 2, 1) == (["re hello", "tea"], "re tea", ["0"])
    assert around(chat, "hello", 0, 0) == ([], "hello", [])
    with pytest.raises(NotFound):
        chat.around("nothing")


def test_neighbours_are_those_of_the_transcript_when_runs_interleave(ann):
    chat = ann.session("s")
    for key, kind in enumerate((HumanMessage, AIMessage, AIMessage)):
        for turn in "abc":
            writer_of(getattr(chat, "target", chat)).append(turn, [draft_of(str(key), kind("x", id=f"{turn}{key}"))])
    ids = [event.id for event in chat.events()]
    for place, id in enumerate(ids):
        assert around(chat, id, 2, 2) == (ids[max(place - 2, 0) : place], id, ids[place + 1 : place + 3])


def test_forks_name_each_branch_that_was_set_aside(ann):
    chat = ann.session("s")
    assert chat.forks() == {}
    say(chat, "hello", "tea")
    chat.rewind("tea")
    say(chat, "coffee")
    chat.rewind("hello")
    chat.add_messages([HumanMessage("hello again", id="hello")])
    forks = chat.forks()
    assert {place: [one.message.text for one in events] for place, events in forks.items()} == {
        None: ["hello"],
        chat.around("re hello")[1].place: ["tea"],
    }
    assert chat.around(forks[None][0].place)[1].message.text == "hello"


def test_a_preview_names_the_turns_that_would_be_sent(ann):
    chat = ann.session("s")
    say(chat, "one", "two")
    chat.add_messages([HumanMessage("three"), AIMessage("word " * 100)])
    window = Window(turns=2)
    preview = chat.preview(window, limit=2)
    places = [event.place for event in chat.events(4)]
    assert [turn.places for turn in preview.turns] == [places[:2], places[2:]]
    assert preview.tokens == sum(turn.tokens for turn in preview.turns) == chat.usage(window)[0].tokens
    assert not preview.partial
    assert chat.preview(Everything(), limit=2).partial
    assert len(chat.preview().turns) == 3


def test_paging_passes_messages_that_share_an_id(ann):
    chat = ann.session("s")
    chat.add_messages([HumanMessage(text, id="same") for text in "abc"])
    [middle] = chat.events(1, before=chat.events(1)[0])
    assert [message.text for message in chat.transcript(before=middle)] == ["a"]
