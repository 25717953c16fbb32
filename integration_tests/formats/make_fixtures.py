"""Dumps a store with one of everything from each back end, plain and encrypted, into the current format's folder.

    python -m integration_tests.formats.make_fixtures

Run it once for each new version. The dumps of a released version are never made again.
"""

import json
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from unittest.mock import patch

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from integration_tests.contract.support import NO_THREAD, echo, redis_at, redis_value
from integration_tests.formats.released import dump_path, exported_path, folder_of
from langchain_memtools import MemoryStore, Summary, Window, create_memory_agent
from langchain_memtools.graph import GraphStore
from langchain_memtools.storage.contract import FORMAT_VERSION
from langchain_memtools.transfer import export_file
from testkit import binaries, servers
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel

NOW = 1_800_000_000.0
USERS = ["ann", "b:ob {記憶}\x00"]
TURN = [
    HumanMessage("My parrot is called Kiwi", id="parrot"),
    AIMessage("", tool_calls=[{"name": "note", "args": {"pet": "Kiwi"}, "id": "c1"}], id="call"),
    ToolMessage("col1\x00col2", tool_call_id="c1", status="error", artifact={"raw": b"\xff"}, id="result"),
    AIMessage("Noted \ud83d", id="reply"),
]
KEY = "A" * 43
LONG_REPLY = "The road climbs through the forest for a while. " * 30 + "At the summit there is an observatory."


def open_store(url, script=echo, encrypted=False):
    key = KEY if encrypted else None
    return MemoryStore(url, WordEmbeddings(8), ScriptedModel(script), extract=True, jobs=NO_THREAD, encryption_key=key)


def exports_of(store):
    users, tenants = map(store.user, store.users()), map(store.tenant, store.tenants())
    return [part.export() for part in (*users, *tenants)]


def _provider_down(_):
    raise ConnectionError


def fill_tenant(store):
    """What format 2 added."""
    acme = store.tenant("acme")
    ann = acme.user("ann")
    acme.shared.remember("Refunds take 14 days", "refunds")
    acme.session("group").add_messages(["hello acme"], author="ann")
    GraphStore(acme, lambda _: "ann").put(("notes",), "n", {"text": "a bird of prey"})
    ann.session("pay").add_messages(["My salary is 91000"], collection="hr", at="2024-03-01T09:00:00+02:00")
    ann.session("gym").add_messages(["My locker code is OSPREY"])
    ann.session("again").add_messages(["My locker code is OSPREY. The sauna opens early."], extract=False)
    ann.session("hike").add_messages(
        [
            HumanMessage("Describe the route"),
            AIMessage("", tool_calls=[{"name": "weather", "args": {}, "id": "c1"}]),
            ToolMessage("Hail by noon", tool_call_id="c1", name="weather", id="forecast"),
            AIMessage(LONG_REPLY, id="route"),
        ],
        extract=False,
    )
    home = ann.session("home")
    home.add_messages([HumanMessage("I live in Oslo", id="oslo"), AIMessage("Noted.")])
    home.update(title="Moving house", metadata={"pinned": True})
    store.flush()
    ann.forget(next(memory.id for memory in ann.list() if "OSPREY" in memory.text))
    home.rewind("oslo")
    home.add_messages([HumanMessage("I live in Bergen", id="bergen"), AIMessage("Noted.")])
    with pytest.raises(ConnectionError):
        create_memory_agent(ScriptedModel(_provider_down), store=store).invoke(
            {"messages": "Book a van"}, {"configurable": {"tenant_id": "acme", "user_id": "ann", "session_id": "home"}}
        )


def fill(url, encrypted, export_to=None):
    def script(request):
        return "?" if "will fail" in request[-1].text else echo

    with patch("time.time", lambda: NOW), open_store(url, script, encrypted) as store:
        ann, bob = map(store.user, USERS)
        store.views.create("profile", "Describe them.", refresh="continuous")
        store.views.create("everyone", across_users=True, refresh="continuous")
        ann.collections.create("work")
        ann.collections.create("old", parent="work")
        ann.collections.update("old", archive=True)
        ann.remember("Likes green tea", "tea", metadata={"cups": 2}, topics=["Food"], source="form.pdf")
        ann.update("tea", "Likes black tea", kind="episodic", session_id="pets")
        ann.remember("仓库的备用钥匙在前台", "key", "work", ttl=1000)
        ann.forget(ann.remember("gate code ZEBRA").id)
        bob.remember("Rides a bicycle", "bike")
        store.shared.remember("Open from nine", "hours")
        GraphStore(store, lambda _: "ann").put(("prefs",), "theme", {"dark": True})
        chat = ann.session("pets")
        chat.add_messages(TURN, at="2024-03-01")
        chat.add_messages([HumanMessage("deleted", id="deleted")])
        chat.delete_message("deleted")
        chat.add_messages([f"more {n}" for n in range(24)], extract=False)
        chat.summarize(Summary(ScriptedModel(lambda _: "They spoke of a parrot."), keep=Window(turns=1)))
        ann.session("brief", ttl=1000).add_messages(["a visit"], author=USERS[1], extract=False)
        store.session("group").add_messages(["hello all"], author="ann")
        fill_tenant(store)
        bob.session("s").add_messages(["this one will fail"])
        store.flush()
        ann.session("queued").add_messages(["I row on Sundays"])
        if export_to:
            export_file(store, export_to)
        return exports_of(store)


def dump_sqlite(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
        return "\n".join(db.iterdump())


def dump_postgres(url):
    command = [binaries.postgres_directory() / "pg_dump", "--inserts", "--no-owner", "--no-comments", url]
    lines = subprocess.check_output(command, encoding="utf-8").split("\n")
    return "\n".join(line for line in lines if line and not re.match(r"--|\\|SET |SELECT ", line))


def dump_redis(url):
    """One command on each line, as JSON with a character for each byte. Keys' own expiry times are left out."""
    commands = []
    with redis_at(url) as client:
        for key in sorted(client.scan_iter()):
            value = redis_value(client, key)
            match client.type(key):
                case b"string":
                    commands.append(["SET", key, value])
                case b"hash":
                    commands += [["HSET", key, *pair] for pair in sorted(value.items())]
                case b"set":
                    commands.append(["SADD", key, *value])
                case b"zset":
                    commands += [["ZADD", key, score, member] for member, score in value]
    return "\n".join(json.dumps(command, default=lambda raw: raw.decode("latin-1")) for command in commands)


def freeze(encrypted):
    with tempfile.TemporaryDirectory() as scratch, servers.Postgres() as postgres, servers.Redis() as redis:
        for backend, url, dump in [
            ("sqlite", f"sqlite:///{scratch}/memtools.db", dump_sqlite),
            ("postgres", postgres.url, dump_postgres),
            ("redis", redis.url, dump_redis),
        ]:
            export_to = (
                folder_of(FORMAT_VERSION) / "export.jsonl" if (backend, encrypted) == ("sqlite", False) else None
            )
            exported = fill(url, encrypted, export_to)
            exported_path(backend, FORMAT_VERSION, encrypted).write_text(json.dumps(exported) + "\n")
            dump_path(backend, FORMAT_VERSION, encrypted).write_text(dump(url) + "\n", encoding="utf-8")


if __name__ == "__main__":
    folder_of(FORMAT_VERSION).mkdir()
    freeze(encrypted=False)
    freeze(encrypted=True)
