"""Dumps a store with one of everything from each back end, into the folder of the current format version.

    python -m integration_tests.formats.make_fixtures

Run it once for each new version. The dumps of a released version are never made again.
"""

import json
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from integration_tests.contract.support import NO_THREAD, echo, redis_at, redis_value
from langchain_memtools import MemoryStore, Summary, Window
from langchain_memtools.graph import GraphStore
from langchain_memtools.storage.contract import FORMAT_VERSION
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


def open_store(url, script=echo):
    return MemoryStore(url, WordEmbeddings(8), ScriptedModel(script), extract=True, jobs=NO_THREAD)


def fill(url):
    with patch("time.time", lambda: NOW), open_store(url, lambda r: echo if "fail" not in r[-1].text else "?") as store:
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
        bob.session("s").add_messages(["this one will fail"])
        store.flush()
        ann.session("queued").add_messages(["gate code ZEBRA", "I row on Sundays"], at=NOW - 1)
        return [store.user(user).export() for user in USERS]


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


def main():
    folder = Path(__file__).parent / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, servers.Postgres() as postgres, servers.Redis() as redis:
        for name, url, dump in [
            ("sqlite.sql", f"sqlite:///{scratch}/memtools.db", dump_sqlite),
            ("postgres.sql", postgres.url, dump_postgres),
            ("redis.jsonl", redis.url, dump_redis),
        ]:
            (folder / name).with_suffix(".exported.json").write_text(json.dumps(fill(url)) + "\n")
            (folder / name).write_text(dump(url) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
