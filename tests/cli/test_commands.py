import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from typer.testing import CliRunner

from langchain_memtools import JobOptions, Window
from langchain_memtools.cli import app
from langchain_memtools.n8n import port
from langchain_memtools.storage.sql.migrations import postgres_setup_sql
from testkit.adapters import program
from testkit.filled_store import everything, filled_store, open_store
from testkit.models import ScriptedModel, calls
from testkit.provider_rules import HttpError
from testkit.workflows import agent, export

PROGRAM = [sys.executable, "-m", "langchain_memtools"]
HOSTILE = "\x1b]0;title\x07 \x9b2J \r\u202e [bold red]x[/] [/nothing] :smile:"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MEMTOOLS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def filled():
    with filled_store("memtools.db", embeddings=None) as store:
        yield store


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def data(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def error(*arguments, code=1):
    result = run(*arguments, code=code)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    return result.stderr


def test_help_loads_nothing_heavy():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"], capture_output=True, text=True
    )
    assert "remember" in loaded.stdout
    assert [name for name in ("langchain_core", "numpy", "sqlalchemy", "psycopg") if name in loaded.stderr] == []


def test_every_command_and_option_is_in_the_docs():
    from typer.main import get_command

    page = (Path(__file__).parents[2] / "docs/command-line.md").read_text()
    for name, command in get_command(app).commands.items():
        assert f"`{name}" in page
        assert [
            one.opts
            for one in command.params
            if one.opts[0][0] == "-" and not any(o in page for o in one.opts + one.secondary_opts)
        ] == []


def test_remember_recall_list_forget():
    run("setup", "--embeddings", "none")
    run("remember", "Likes green tea", "-u", "ann", "--id", "tea", "--metadata", '{"n": 1}', "--topic", "drink")
    run("remember", "Likes black tea", "--user", "bob")
    assert [hit["id"] for hit in data("recall", "tea", "-u", "ann")] == ["tea"]
    assert data("list", "-u", "ann", "--filter", '{"n": 1}')[0]["topics"] == ["drink"]
    assert data("list", "-u", "ann", "--filter", '{"n": 2}') == data("list", "--shared") == []
    assert "no memory 'tea'" in error("forget", "tea", "-u", "bob")
    run("forget", "tea", "-u", "ann")
    assert data("list", "-u", "ann") == []


def test_a_new_store_uses_the_local_model_and_an_old_one_its_own(openai_server, monkeypatch):
    monkeypatch.setattr(
        "langchain_memtools.search.local_model.LocalEmbeddings.embed_documents",
        lambda _, texts: [[1.0, 0.0]] * len(texts),
    )
    run("remember", "Likes green tea", "-u", "ann")
    assert data("setup")["embeddings"] == "local"
    assert data("reembed", "openai:text-embedding-3-small")["memories"] == 1
    assert data("recall", "likes green tea", "-u", "ann")[0]["similarity"] == pytest.approx(1)
    assert "Nothing was deleted" in run("forget", "--similar", "likes green tea", "-u", "ann").stderr
    assert len(data("list", "-u", "ann")) == 1
    run("forget", "--similar", "likes green tea", "-u", "ann", "--yes")
    assert data("list", "-u", "ann") == []


def test_options_go_before_or_after_the_command_and_beat_the_environment(filled, monkeypatch):
    expected = data("list", "--url", "memtools.db", "--user", "ann")
    monkeypatch.setenv("MEMTOOLS_URL", "elsewhere.db")
    assert json.loads(run("--json", "--url", "memtools.db", "-u", "ann", "list").stdout) == expected != []
    assert "no store at elsewhere.db" in error("list", "-u", "ann")


@pytest.mark.parametrize(
    "command",
    ["recall x", "list", "forget x", "users", "sessions", "show s", "erase --yes", "export", "reembed local", "jobs",
     "jobs --retry", "worker --once", "mcp --read-only"],
)  # fmt: skip
def test_a_mistyped_path_makes_no_store(command, tmp_path):
    assert "no store at typo/a.db" in error(*command.split(), "--url", "typo/a.db", "-u", "ann")
    assert list(tmp_path.iterdir()) == []


def test_bad_input_is_one_line_and_writes_nothing(tmp_path):
    assert "--user" in error("remember", "x", code=2)
    assert "JSON object" in error("remember", "x", "-u", "ann", "--metadata", "{a", code=2)
    assert "No such file" in error("import", "absent.jsonl")
    assert "hunter2" not in error("users", "--url", "postgres:/ann:x@db password=hunter2", code=2)
    assert json.loads(error("users", "--json"))["status"] == 404
    assert list(tmp_path.iterdir()) == []


def test_setup_prints_the_sql_and_touches_nothing(tmp_path):
    assert run("setup", "--sql", "--schema", "app mem").stdout == postgres_setup_sql("app mem")
    assert "vector" not in run("setup", "--sql", "--embeddings", "none").stdout
    assert list(tmp_path.iterdir()) == []


def test_a_message_that_got_no_reply_is_marked(filled):
    with pytest.raises(OSError, match="down"):
        program("agent", filled, ScriptedModel([OSError("down")])).say("Anyone there?", session="s3")
    assert "user  unanswered" in run("show", "s3", "-u", "ann").stdout


def test_sessions_and_transcripts(filled):
    assert {(one["user_id"], one["id"]) for one in data("sessions")} == {("ann", "s1"), ("ann", "s2"), (None, "team")}
    shown = run("show", "s1", "-u", "ann").stdout
    assert "calls stock(" in shown
    assert "tool  stock  failed" in shown
    assert "user  bob" in run("show", "team").stdout
    assert "give --user" in error("show", "s1")
    sent = filled.user("ann").session("s1").context(Window(turns=2))
    assert data("show", "s1", "-u", "ann", "--turns", "2") == [message.model_dump() for message in sent]
    assert len(data("show", "s1", "-u", "ann", "--strategy", "caching")) > len(sent)
    assert "A short summary." in run("show", "s1", "-u", "ann", "--strategy", "summary").stdout
    assert data("recall", "green tea", "--messages", "-u", "ann")[0]["passage"] == "Drinks green tea"


def test_erase_asks_first(filled):
    run("erase", "-u", "ann", input="n\n", code=1)
    run("erase", "-u", "ann", code=1)
    assert "ann" in data("users")
    assert data("erase", "ann", "--yes")["memories"] == 4
    assert "ann" not in data("users")


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "dumb", "COLUMNS": "200"}
    subprocess.run([*PROGRAM, *arguments], stdout=theirs, stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 65536).decode().replace("\r\n", "\n")
    os.close(ours), os.close(theirs)
    return shown


def test_stored_text_cannot_drive_the_terminal():
    with open_store("memtools.db", embeddings=None) as store:
        store.user(HOSTILE).remember(HOSTILE, id=HOSTILE, collection=HOSTILE)
        reply = AIMessage(HOSTILE, name=HOSTILE, tool_calls=[{"name": HOSTILE, "args": {"a": HOSTILE}, "id": "c"}])
        store.user(HOSTILE).session(HOSTILE).add_messages([HumanMessage(HOSTILE), reply])
    commands = [["list"], ["recall", "title"], ["users"], ["sessions"], ["jobs"], ["show", HOSTILE], ["export"]]
    shown = [run(*command, *flag, "-u", HOSTILE).output for command in commands for flag in ([], ["--json"])]
    for text in [*shown, on_a_terminal("users")]:
        assert "[bold red]x[/] [/nothing] :smile:" in text
        assert not set(text) & set("\x1b\x07\x9b\r\u202e")
    assert data("list", "-u", HOSTILE)[0]["text"] == HOSTILE


def test_export_and_import_by_file_and_by_pipe(filled):
    assert "memories 6" in run("export", "-o", "all.jsonl").stdout
    assert "nothing was written" in run("import", "all.jsonl", "--url", "copy.db", "--dry-run").stdout
    assert not Path("copy.db").exists()
    assert data("import", "all.jsonl", "--url", "copy.db")["added"]["messages"] == 11
    run("import", "-", "--url", "piped.db", input=run("export").stdout)
    for name in ("copy.db", "piped.db"):
        with open_store(name, embeddings=None) as copy:
            assert everything(copy) == everything(filled)
    Path("cut.jsonl").write_text(Path("all.jsonl").read_text()[:-30])
    assert "it is not JSON" in run("import", "cut.jsonl", "--url", "cut.db", code=3).stdout


def test_export_replaces_only_an_export(filled):
    run("export", "all.jsonl")
    run("export", "all.jsonl")
    Path("notes.txt").write_text("mine")
    assert "--force" in error("export", "notes.txt")
    assert "database" in error("export", "memtools.db", "--force", code=2)
    assert "nothing of 'anne'" in error("export", "-u", "anne")
    assert "not a file from" in error("import", "notes.txt", "--url", "new.db", code=2)
    assert not Path("new.db").exists()


def test_port_writes_the_program_and_keeps_an_edited_one():
    workflow = export(agent())
    Path("workflow.json").write_text(json.dumps(workflow))
    assert "Left to do" in run("port", "workflow.json", "-o", "agent.py").stdout
    assert Path("agent.py").read_text() == run("port", "workflow.json").stdout == port(workflow).code
    Path("agent.py").write_text("# filled in")
    assert "--force" in error("port", "workflow.json", "-o", "agent.py")
    assert "not an n8n workflow" in error("port", "agent.py", code=2)
    assert data("port", "workflow.json", "-o", "agent.py", "--force")["todo"] == []


def test_chat_remembers_between_runs(openai_server):
    run("setup", "--embeddings", "none")
    openai_server.script([calls("remember_knowledge", content="Likes tea"), "Saved it. \x1b[2J", "Fine.", "Tea."])
    first = run("chat", "-u", "ann", input="I like tea\n\nThanks\n")
    assert first.stdout == "Saved it. \\x1b[2J\nFine.\n"
    assert first.stderr == '[remember_knowledge({"content": "Likes tea"})]\n'
    assert data("chat", "Which tea?", "-u", "ann") == {"output": "Tea.", "tool_calls": [], "stop_reason": "done"}
    sent = json.dumps(openai_server.requests[-1]["messages"])
    assert "I like tea" in sent
    assert "recalled_memory>\\n" in sent
    assert openai_server.requests[0]["stream"]


def test_a_failing_model_is_one_line(openai_server):
    openai_server.script([HttpError(401, "wrong key")])
    assert "wrong key" in error("chat", "Hi", "--embeddings", "none")
    assert "nonesuch" in error("chat", "Hi", "--model", "nonesuch")


def test_failed_jobs_are_listed_retried_and_run(openai_server):
    broken = {"model": ScriptedModel([RuntimeError("quota")]), "jobs": JobOptions(thread=False, attempts=1)}
    with open_store("memtools.db", embeddings=None, extract=True, **broken) as store:
        store.user("ann").session("s").add_messages(["I keep bees"])
        store.flush()
    assert "quota" in data("jobs", "--status", "failed")[0]["error"]
    run("worker", "--once", code=1)
    assert data("jobs", "--retry") == {"retried": 1}
    assert data("worker", "--once") == {"failed": 0, "waiting": 1}
    openai_server.script([json.dumps({"facts": [{"text": "Keeps bees", "evidence": ["m1"]}]})])
    run("worker", "--once", "--model", "openai:gpt-5-mini")
    assert (data("jobs"), data("list", "-u", "ann")[0]["text"]) == ([], "Keeps bees")


def test_a_single_run_of_the_worker_fails_if_a_job_did_though_it_will_be_tried_again(openai_server):
    with open_store("memtools.db", embeddings=None, extract=True, model=ScriptedModel([])) as store:
        store.user("ann").session("s").add_messages(["I keep bees"])
    openai_server.script(lambda _: HttpError(401, "wrong key"))
    result = run("worker", "--once", "--model", "openai:gpt-5-mini", "--json", code=1)
    assert json.loads(result.stdout) == {"failed": 1, "waiting": 0}
    assert [job["status"] for job in data("jobs")] == ["retrying"]


def test_a_worker_stops_cleanly_when_told(filled):
    with subprocess.Popen([*PROGRAM, "worker"], stderr=subprocess.PIPE, text=True) as worker:
        assert "Running the jobs" in worker.stderr.readline()
        worker.send_signal(signal.SIGTERM)
        assert worker.wait() == 0


def test_commands_take_encryption_keys_from_the_environment(monkeypatch):
    old, new = "a" * 43, "b" * 43
    run("remember", "Prefers green tea", "--user", "ann", "--embeddings", "none")
    assert "MEMTOOLS_ENCRYPTION_KEY" in error("encrypt", code=2)
    monkeypatch.setenv("MEMTOOLS_ENCRYPTION_KEY", old)
    assert "memtools encrypt" in error("remember", "Keeps bees", "--user", "ann")
    assert data("encrypt")["rewritten"] and b"green tea" not in Path("memtools.db").read_bytes()
    monkeypatch.setenv("MEMTOOLS_ENCRYPTION_KEY", new)
    assert "Wrong encryption_key" in error("list", "--user", "ann")
    monkeypatch.setenv("MEMTOOLS_ENCRYPTION_KEY", f"{new}, {old}")
    run("encrypt")
    monkeypatch.setenv("MEMTOOLS_ENCRYPTION_KEY", new)
    assert "green tea" in run("recall", "tea", "--user", "ann").stdout
    monkeypatch.delenv("MEMTOOLS_ENCRYPTION_KEY")
    assert "MEMTOOLS_ENCRYPTION_KEY" in error("mcp", "--user", "ann")
