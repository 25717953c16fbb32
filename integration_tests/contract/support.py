"""Shared by the tests of storage: short ways to read results, a scripted extractor, and a raw look at a database."""

import json
import re
import sqlite3
from contextlib import closing

import psycopg
import redis

from langchain_memtools import JobOptions, create_memory_agent
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel

NO_THREAD = JobOptions(thread=False, attempts=2, backoff=0)


def texts(things):
    """Of memories, messages, or hits on either."""
    return [str(getattr(one, "memory", getattr(one, "message", one)).text) for one in things]


def ids(things):
    return [getattr(one, "memory", one).id for one in things]


def facts(*found):
    """An extractor's reply. A fact is a dict, or a text that cites the first message."""
    return json.dumps({"facts": [{"text": f, "evidence": ["m1"]} if isinstance(f, str) else f for f in found]})


def echo(request):
    """Gives each of the user's new messages back as a fact; asked for a view, gives back what it was shown."""
    shown = str(request[-1].text)
    if "<transcript" not in shown:
        return shown
    said = re.findall(r"\[(m\d+)\] .*? UTC, \w+: (.*)", shown)
    return facts(*({"text": text, "evidence": [label]} for label, text in said))


def echo_model():
    return ScriptedModel(echo)


class Breakable(WordEmbeddings):
    """Works for `calls_left` calls, and is then rate-limited."""

    calls_left = float("inf")

    def _spend(self):
        self.calls_left -= 1
        if self.calls_left < 0:
            raise RuntimeError("429 rate limit")

    def embed_documents(self, texts):
        self._spend()
        return super().embed_documents(texts)

    def embed_query(self, text):
        self._spend()
        return super().embed_query(text)


def everything_in(url):
    """Every row or key, as text, read without the package."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return "\n".join(repr(row) for (name,) in tables for row in db.execute(f"SELECT * FROM {name}"))
    if url.startswith("postgres"):
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as db:
            tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            queries = [f"SELECT * FROM {name}" for (name,) in tables]
            queries.append("SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'")
            return "\n".join(repr(row) for query in queries for row in db.execute(query))
    with redis_at(url) as client:
        return "\n".join(repr((key, redis_value(client, key))) for key in sorted(client.scan_iter(count=1000)))


def redis_at(url):
    return (redis.RedisCluster if "+cluster" in url else redis.Redis).from_url(url.replace("+cluster", ""))


def redis_value(client, key):
    readers = {
        b"string": client.get,
        b"hash": lambda key: dict(sorted(client.hgetall(key).items())),
        b"set": lambda key: sorted(client.smembers(key)),
        b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
        b"none": lambda key: None,
    }
    return readers[client.type(key)](key)


def run_sql(url, *statements):
    if url.startswith("sqlite"):
        db = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
    else:
        db = psycopg.connect(url, autocommit=True, prepare_threshold=None)
    with closing(db):
        for statement in statements:
            cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else None


def turn(store, session, text, *replies):
    """Runs a turn of the default agent, and gives all that its model was sent first."""
    model = ScriptedModel([*replies] or ["Hm."])
    agent = create_memory_agent(model, store=getattr(store, "target", store))
    agent.invoke({"messages": text}, {"configurable": {"user_id": "ann", "session_id": session}})
    return "\n".join(message.text for message in model.requests[0])
