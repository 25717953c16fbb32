"""What an import does with a store that is not empty, and with files that are not as they were written."""

import itertools
import json
import stat

import pytest
from langchain_core.messages import HumanMessage

from langchain_memtools import Conflict, InvalidInput, ReadOnly, Unavailable
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.transfer import export_file, export_lines, import_file, import_lines
from testkit.embeddings import WordEmbeddings
from testkit.filled_store import everything, filled_store, open_store
from testkit.models import ScriptedModel


@pytest.fixture
def source():
    with filled_store() as store:
        yield store


@pytest.fixture
def target():
    with open_store() as store:
        yield store


def lines_of(store, *args, **options):
    return [json.dumps(line) for line in export_lines(store, *args, **options)]


def texts(chat):
    return [message.text for message in chat.transcript()]


def test_the_file_is_private_even_where_it_replaces_one(source, tmp_path):
    path = tmp_path / "out.jsonl"
    path.touch(0o644)
    assert export_file(source, path) == {"memories": 6, "conversations": 3, "messages": 11, "views": 1}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_export_leaves_the_earlier_one(source, tmp_path):
    def fail(done, total):
        raise OSError("disk full")

    (path := tmp_path / "out.jsonl").write_text("earlier")
    with pytest.raises(OSError, match="disk full"):
        export_file(source, path, progress=fail)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.parametrize(
    "resave",
    [
        lambda lines: "\n".join(lines).encode("utf-8-sig"),
        lambda lines: "\r\n".join([*lines, "", ""]).encode(),
        lambda lines: "\n\n".join(["", *lines]).encode(),
        lambda lines: "\n".join(json.dumps(json.loads(line), sort_keys=True) for line in lines).encode(),
        lambda lines: "\n".join(lines * 2).encode(),
    ],
    ids=["bom", "crlf", "blank lines", "sorted keys", "two in one"],
)
def test_files_as_people_save_them(source, target, tmp_path, resave):
    (path := tmp_path / "saved.jsonl").write_bytes(resave(lines_of(source)))
    report = import_file(target, path)
    assert (report.unreadable, report.kept) == ([], [])
    assert everything(target) == everything(source)


@pytest.mark.parametrize("content", [[], ["a,b"], ['{"type": "memory"}'], [b"\x89PNG\xff"], ['{"type": "end"}']])
def test_another_kind_of_file_is_refused(target, content):
    with pytest.raises(InvalidInput, match="not a file from `memtools export`"):
        import_lines(target, content)


def test_a_newer_version_is_refused_by_name(source, target):
    header, *rest = lines_of(source)
    with pytest.raises(Conflict, match=r"format version 7.*up to version 2"):
        import_lines(target, [json.dumps(json.loads(header) | {"version": 7}), *rest])
    assert target.users() == []


def test_no_damaged_field_stops_an_import_or_breaks_the_store(source):
    lines = list(export_lines(source))
    one_of_each = {line["type"]: number for number, line in enumerate(lines) if line.get("user", "ann") == "ann"}
    del one_of_each["header"], one_of_each["end"]
    reported = 0
    for number in one_of_each.values():
        for field, odd in itertools.product(lines[number], [None, "", [[]], -1]):
            damaged = [*lines[:number], lines[number] | {field: odd}, *lines[number + 1 :]]
            with open_store() as target:
                reported += bool(import_lines(target, map(json.dumps, damaged)).unreadable)
                assert target.shared.get("hours").text == "The office opens at nine"
                everything(target)
    assert reported > 100


def test_an_unreadable_line_is_reported_and_the_rest_goes_in(source, target):
    lines = lines_of(source)
    number = next(n for n, line in enumerate(lines) if '"Noted"' in line)
    lines[number] = lines[number][:40]
    assert import_lines(target, lines).unreadable == [(f"Line {number + 1}", "it is not JSON")]
    assert texts(target.user("ann").session("s1")) == ["Drinks green tea", "", "none", "one", "first", "two", "second"]


def test_a_file_cut_anywhere_says_so_and_the_whole_one_finishes_it(source):
    lines, whole = lines_of(source), everything(source)
    for end in range(1, len(lines)):
        with open_store() as target:
            assert "cut short" in import_lines(target, lines[:end]).unreadable[-1].reason
            assert import_lines(target, lines).kept == []
            assert everything(target) == whole


def test_an_import_that_dies_at_any_write_is_finished_by_the_next(source, monkeypatch):
    lines, whole = lines_of(source), everything(source)
    monkeypatch.setattr("langchain_memtools.interop.transfer.restoring_conversations._BATCH", 2)
    for fatal in itertools.count():
        with open_store() as target, monkeypatch.context() as patch:
            revise, calls = runtime_of(target).sessions.revise, itertools.count()

            def dying(*arguments, revise=revise, calls=calls, fatal=fatal):
                if next(calls) == fatal:
                    raise Unavailable("gone")
                return revise(*arguments)

            patch.setattr(runtime_of(target).sessions, "revise", dying)
            try:
                import_lines(target, lines)
                break
            except Unavailable:
                assert import_lines(target, lines).kept == []
                assert everything(target) == whole
    assert fatal > 5


def test_a_dry_run_counts_the_same_and_writes_nothing(source, target):
    before = lines_of(target)[1:]
    rehearsed = import_lines(target, lines_of(source), dry_run=True)
    assert lines_of(target)[1:] == before
    assert next(export_lines(target))["embedding"] is None
    assert rehearsed.added == import_lines(target, lines_of(source)).added


def test_a_read_only_store_takes_only_a_dry_run(source, tmp_path):
    with open_store(tmp_path / "a.db") as made:
        made.setup()
    with open_store(tmp_path / "a.db", read_only=True) as store:
        assert import_lines(store, lines_of(source), dry_run=True).added["memories"] == 6
        with pytest.raises(ReadOnly):
            import_lines(store, lines_of(source))


def test_what_is_newer_in_the_store_stays_and_is_reported(source):
    backup, ann = lines_of(source), source.user("ann")
    ann.update("room", "Room D1")
    ann.forget("parking", "notes")
    ann.session("s2").add_messages(["more"])
    ann.session("s2").delete_message(ann.session("s2").events()[0].id)
    source.views.update("profile", instructions="Be brief.")
    now = everything(source)
    report = import_lines(source, backup)
    assert everything(source) == now
    assert [note.reason for note in report.kept] == [
        "the store defines the view 'profile' differently",
        "1 of its messages are left out, as the store has deleted them or gone past them",
        "the store has a newer or different one",
        "it has been forgotten in the store",
    ]
    import_lines(source, backup, overwrite=True)
    assert [old.text for old in ann.versions("room")] == ["Room B2", "Room C4", "Room D1"]
    assert (ann.get("room").text, ann.get("parking", "notes").text) == ("Room C4", "Parking ends soon")


def test_a_later_export_brings_the_copy_up_to_date(source, target):
    import_lines(target, lines_of(source))
    source.user("ann").update("room", "Room D1")
    source.user("ann").session("s2").add_messages(["more"], extract=False)
    report = import_lines(target, lines_of(source))
    assert (report.kept, +report.updated, +report.added) == ([], {"memories": 1, "conversations": 1}, {"messages": 1})
    assert everything(target) == everything(source)


def test_another_conversation_with_the_same_id_is_not_mixed_in(source, target):
    target.user("ann").session("s1").add_messages(["mine"])
    (note,) = import_lines(target, lines_of(source)).kept
    assert "conversation 's1'" in note.where
    assert texts(target.user("ann").session("s1")) == ["mine"]
    tea = target.user("ann").recall("green tea", include_sources=True)[0].memory
    assert (tea.sources[0].session_id, tea.sources[0].messages) == ("s1", [])


def test_one_users_export_has_nobody_elses_words(source, target):
    lines = lines_of(source, "ann")
    assert "bob" not in "".join(lines)
    assert "opens at nine" not in "".join(lines)
    import_lines(target, lines)
    assert target.user("ann").export() == source.user("ann").export()
    assert texts(target.session("team")) == ["ann was here"]


def test_one_user_can_be_taken_from_a_whole_export(source, target):
    import_lines(target, lines_of(source), "ann")
    assert (target.users(), list(target.shared.list())) == (["ann"], [])
    assert "nothing of that user" in import_lines(target, lines_of(source), "anne").unreadable[0].reason


def test_pending_extraction_runs_and_what_was_forgotten_stays_forgotten():
    facts = json.dumps({"facts": [{"text": text, "evidence": ["m1"]} for text in ("Keeps bees", "Plays chess")]})
    with open_store(model=ScriptedModel([]), extract=True) as source:
        source.user("ann").session("s").add_messages([HumanMessage("I keep bees and play chess")])
        source.user("ann").forget(source.user("ann").remember("Keeps bees").id)
        with open_store(model=ScriptedModel([facts]), extract=True) as target:
            import_lines(target, lines_of(source))
            target.flush()
            assert [memory.text for memory in target.user("ann").list()] == ["Plays chess"]


@pytest.mark.parametrize("other", [WordEmbeddings(model="other"), WordEmbeddings(32), None])
def test_vectors_of_another_model_are_refused_unless_left_out(source, other):
    with open_store(embeddings=other) as target:
        target.user("cy").remember("Already here")
        with pytest.raises(Conflict, match="--reembed"):
            import_lines(target, lines_of(source))
        assert target.users() == ["cy"]
        import_lines(target, lines_of(source), reembed=True)
        target.flush()
        assert target.user("ann").recall("green tea")[0].memory.text == "Drinks green tea"
        assert target.user("ann").recall_messages("green tea")[0].message.text == "Drinks green tea"


def test_a_new_store_takes_the_exports_model(source):
    with open_store(embeddings=None) as target:
        import_lines(target, lines_of(source))
        assert next(export_lines(target))["embedding"] == next(export_lines(source))["embedding"]


def test_an_export_without_vectors_is_embedded_once():
    embeddings = WordEmbeddings()
    with filled_store(embeddings=None) as source, open_store(embeddings=embeddings) as target:
        import_lines(target, lines_of(source))
        import_lines(target, lines_of(source))
        assert len(embeddings.texts) == 6
        assert target.user("ann").recall("Room C4")[0].similarity == pytest.approx(1)
