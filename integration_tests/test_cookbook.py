"""Runs each cookbook program as a user would, in a process of its own and an empty folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from langchain_memtools import MemoryStore, Unavailable
from langchain_memtools.search.local_model import LocalEmbeddings

COOKBOOK = Path(__file__).parent.parent / "cookbook"


@pytest.fixture(scope="module", autouse=True)
def local_model():
    try:
        LocalEmbeddings().embed_query("download")
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture
def run(tmp_path):
    def output_of(program, **variables):
        before = set(tmp_path.iterdir())
        command = [sys.executable, COOKBOOK / program]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr
        assert ("scripted" in done.stdout) == ("OPENAI_API_KEY" not in os.environ)
        assert set(tmp_path.iterdir()) == before, "it left files behind, so a second run would differ"
        return done.stdout

    return output_of


def after(label, output):
    return re.findall(rf"^ *{label}: +(.*)", output, re.MULTILINE)


def test_every_program_has_a_test():
    assert [path.name for path in COOKBOOK.glob("[!_]*.py") if f"test_{path.stem}" not in globals()] == []


def test_quickstart(run, tmp_path):
    output = run(shutil.copy(COOKBOOK / "quickstart.py", tmp_path))
    (ticket,) = re.findall(r"under ticket (\d+)", output)
    assert len(set(re.findall(r"[Pp]rocess (\d+)", output))) == 2
    assert after("agent", output)[2:] == [
        f"Your ticket is {ticket}.",
        'You told me: "I am allergic to peanuts."',
        "I know of no ticket.",
        "I know nothing about that.",
    ]


@pytest.mark.parametrize("program", ["quickstart.py", "graph_with_approval.py"])
def test_a_key_switches_to_the_real_client(run, openai_server, program):
    assert set(after("agent", run(program))) == {"OK."}
    assert openai_server.refusals == []


def test_research_agent(run, postgres_url):
    output = run("research_agent.py", DATABASE_URL=postgres_url)
    assert output.count("searching for") == 1
    assert ["[lab-12]" in answer and "91%" in answer for answer in after(r"agent \(done\)", output)] == [True, True]
    assert after("Findings erased", output) == ["1"]


def test_support_bot(run, postgres_url, redis_url):
    output = run("support_bot.py", DATABASE_URL=postgres_url, REDIS_URL=redis_url)
    noted, to_ann, to_bob = after("bot", output)
    assert noted == "I have noted that."
    assert "14 days" in to_ann and "gift card" in to_ann
    assert "14 days" in to_bob and "gift card" not in to_bob
    asked, edited = "When will I get my refund?", "Is delivery free?"
    assert after("versions", output) == [str([(asked, True), (edited, False), (edited, False)])]
    assert after("sidebar", output) == [str([asked, "Please always send my refunds to my gift"])]
    assert re.match(r'200 {"expires_at":"\d+-.*gift card', after("ann opens chat 1", output)[0])
    assert re.match(r"404 .*resource-not-found", after("bob opens chat 1", output)[0])
    with MemoryStore(postgres_url, sessions_url=redis_url) as store:
        assert (store.users(), len(store.shared.list("handbook").items)) == ([], 2)


def test_meeting_notes(run):
    output = run("meeting_notes.py")
    assert after("agent", output)[-1] == "We launch in May."
    assert after(r"design-2026-03-\d\d", output) == [
        "We launch in May. Earlier: ['We launch in April.']",
        "The logo stays blue. Earlier: []",
    ]


def test_safe_cleanup(run):
    output = run("safe_cleanup.py")
    assert "Would delete 2 entries" in output
    assert after("Memories after the dry run", output) == ["3"]
    assert "Nothing was deleted" in after("With a cap of one", output)[0]
    assert after("Left", output) == [str(["Ann's dentist is Dr Lee."])]


def test_graph_with_approval(run):
    output = run("graph_with_approval.py")
    assert after("manager", output) == ["Refund order 17 to GB-204? Yes.", "Refund order 18 to GB-204? No."]
    assert after("agent", output) == ["That is refunded.", "A manager declined that.", "The reference is R-17."]
    assert after("Users", output) == ["['ann']. Messages saved: 10"]


def test_personal_assistant(run):
    output = run("personal_assistant.py")
    _, known, source, _, forgotten = after("assistant", output)
    assert (known, forgotten) == ("You live in Lisbon.", "I do not know.")
    assert '"monday"' in source and "I just moved to Lisbon." in source
    assert after("Known", output) == ["['The user moved to Lisbon.']", "[]", "[]"]


def test_deep_agent(run):
    output = run("deep_agent.py")
    *_, offloaded, greets_ann, tells_ann, greets_bob, tells_bob = after("assistant", output)
    assert offloaded == "Shop 2000 sold 6000"
    assert (greets_ann, tells_ann) == ("Hello. Captain", "Our biggest rival is Velo.")
    assert (greets_bob, tells_bob) == ("Hello.", "You have not said.")
    assert after("Files erased with ann", output) == ["2"]


def test_classic_executor(run):
    output = run("classic_executor.py")
    (ticket,) = re.findall(r"under ticket (\d+)", output)
    _, to_ann, to_bob, stopped = after("agent", output)
    assert to_ann == f"Your ticket is {ticket}. (stop_reason: done)"
    assert to_bob == "I know of no ticket. (stop_reason: done)"
    assert stopped.endswith("(stop_reason: max_iterations)")
