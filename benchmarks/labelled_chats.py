"""Conversations with labelled evidence: reading them, saving them to a store, and scoring a prompt against them."""

import gzip
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from langchain_memtools import JobOptions, MemoryStore
from langchain_memtools.search.local_model import LocalEmbeddings


class CachedEmbeddings(LocalEmbeddings):
    """The local model, run once for each text. `characters` counts what it was asked to embed."""

    def __init__(self, cache: str = ":memory:") -> None:
        super().__init__()
        self.characters = 0
        self._db = sqlite3.connect(cache, timeout=60, check_same_thread=False)
        self._db.execute("CREATE TABLE IF NOT EXISTS vectors (model, text, vector, PRIMARY KEY (model, text))")

    def _cached(self, text: str) -> list[float] | None:
        row = self._db.execute("SELECT vector FROM vectors WHERE model = ? AND text = ?", (self.model, text)).fetchone()
        return row and np.frombuffer(row[0], np.float32).tolist()

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        self.characters += sum(map(len, texts))
        vectors = {text: self._cached(text) for text in texts}
        for text in [text for text, vector in vectors.items() if vector is None]:
            (vectors[text],) = super().embed_documents([text])
            with self._db:
                packed = np.array(vectors[text], np.float32).tobytes()
                self._db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", (self.model, text, packed))
        return [vectors[text] for text in texts]


def read_sets(paths: list[Path]) -> dict[str, list[dict]]:
    def read(path: Path) -> list[dict]:
        return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())

    return {path.name.partition(".")[0]: read(path) for path in paths}


def questions_of(chats: list[dict]) -> list[tuple[dict, dict]]:
    return [(chat, question) for chat in chats for question in chat["questions"]]


def message_of(turn: dict) -> BaseMessage:
    if turn.get("role") == "assistant":
        return AIMessage(turn["text"], id=turn["id"])
    return HumanMessage(turn["text"], id=turn["id"], name=None if turn.get("role") else turn["speaker"])


def _shift(chat: dict) -> timedelta:
    """A chat with one question, which has a time, is moved so that the question is asked now."""
    (first, *others) = chat["questions"]
    return timedelta() if others or not first.get("time") else datetime.now(UTC) - datetime.fromisoformat(first["time"])


@contextmanager
def filled_store(url: str, chats: list[dict], embeddings: Embeddings | None) -> Iterator[MemoryStore]:
    with MemoryStore(url, embeddings=embeddings, jobs=JobOptions(thread=False), cache_bytes=2**31) as store:
        for chat in chats:
            user, shift = store.user(chat["id"]), _shift(chat)
            for (session, time), turns in groupby(chat["turns"], lambda turn: (turn["session"], turn["time"])):
                user.session(session).add_messages(map(message_of, turns), at=datetime.fromisoformat(time) + shift)
            store.flush(timeout=3600)
        yield store


def plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def evidence_in(prompt: str, question: dict) -> float:
    """The share of the question's key sentences that the prompt holds."""
    words = plain(prompt)
    return float(np.mean([sentence in words for sentence in question["key_sentences"]]))


def print_table(titles: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for label, cells in rows.items():
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
