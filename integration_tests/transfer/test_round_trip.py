"""An export restores whole, from any back end to any other."""

import pytest

from langchain_memtools.transfer import export_file, import_file
from testkit.embeddings import WordEmbeddings
from testkit.filled_store import everything, filled_store, open_store
from testkit.models import ScriptedModel


@pytest.mark.parametrize("embedded", [True, False], ids=["vectors", "keywords"])
def test_to_a_back_end_and_back(any_url, tmp_path, embedded):
    def options():
        return {"embeddings": WordEmbeddings() if embedded else None}

    with (
        filled_store(**options()) as source,
        open_store(any_url, **options()) as there,
        open_store(**options()) as back,
    ):
        export_file(source, tmp_path / "out.jsonl")
        first = import_file(there, tmp_path / "out.jsonl")
        assert (first.kept, first.unreadable, first.added["memories"], first.added["messages"]) == ([], [], 6, 11)
        assert everything(there) == everything(source)

        again = import_file(there, tmp_path / "out.jsonl")
        assert (+again.added, +again.updated, again.kept, again.unchanged) == ({}, {}, [], first.added)
        assert everything(there) == everything(source)

        export_file(there, tmp_path / "back.jsonl")
        import_file(back, tmp_path / "back.jsonl")
        assert everything(back) == everything(source)


def test_nothing_is_embedded_or_extracted_again(url, tmp_path):
    embeddings, extractor = WordEmbeddings(), ScriptedModel([])
    with filled_store() as source, open_store(url, embeddings=embeddings, model=extractor, extract=True) as target:
        export_file(source, tmp_path / "out.jsonl")
        import_file(target, tmp_path / "out.jsonl")
        target.flush()
        assert (embeddings.texts, extractor.requests, target.jobs.list()) == ([], [], [])
        ann = target.user("ann")
        (tea,) = [memory for memory in ann.list() if memory.text == "Drinks green tea"]
        assert [message.text for message in ann.sources(tea.id)[0].messages] == ["Drinks green tea"]
        assert ann.view("profile").text == "A short summary."
        assert ann.erase()["group_messages"] == 1


def test_a_conversation_goes_on_after_the_move(url, tmp_path):
    with filled_store() as source, open_store(url) as target:
        export_file(source, tmp_path / "out.jsonl")
        import_file(target, tmp_path / "out.jsonl")
        for store in (source, target):
            store.user("ann").session("s1").add_messages(["next"], at="2025-01-01")
        assert target.user("ann").session("s1").events() == source.user("ann").session("s1").events()
