"""How much of the labelled evidence `recall_messages` finds, and what each ranking signal adds.

    python -m benchmarks.evidence locomo.json [--backends sqlite postgres redis] [--variants]

docs/search-quality.md describes the data and the method.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.messages import HumanMessage

from langchain_memtools import MemoryStore
from langchain_memtools.search import message_ranking
from langchain_memtools.search.local_model import LocalEmbeddings
from langchain_memtools.search.terms import terms
from testkit import servers

TOP = 10
CATEGORIES = {1: "Several pieces", 2: "Time", 3: "Open-ended", 4: "One piece"}
SIGNALS = list(message_ranking.WEIGHTS)


class OnceEmbeddings(LocalEmbeddings):
    """The local model, run once for each text however many stores are filled."""

    def __init__(self) -> None:
        super().__init__()
        self._vectors: dict[str, list[float]] = {}

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        new = [text for text in texts if text not in self._vectors]
        self._vectors.update(zip(new, super().embed_documents(new), strict=True))
        return [self._vectors[text] for text in texts]


@contextmanager
def empty_database(backend: str) -> Iterator[str]:
    if backend == "postgres":
        with servers.postgres_server() as server, servers.fresh_postgres_database(server) as url:
            yield url
    elif backend == "redis":
        with servers.redis_server() as server, servers.empty_redis_database(server) as url:
            yield url
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"{folder}/evidence.db"


@contextmanager
def filled_store(backend: str, conversations: list[dict], embeddings: Embeddings | None) -> Iterator[MemoryStore]:
    with empty_database(backend) as url, MemoryStore(url, embeddings=embeddings) as store:
        for conversation in conversations:
            user = store.user(conversation["id"])
            for (session, time), turns in groupby(conversation["turns"], lambda turn: (turn["session"], turn["time"])):
                messages = [HumanMessage(turn["text"], name=turn["speaker"], id=turn["id"]) for turn in turns]
                user.session(session).add_messages(messages, at=datetime.fromisoformat(time))
        store.flush()
        yield store


def questions_of(conversations: list[dict]) -> list[tuple[dict, dict]]:
    return [(conversation, question) for conversation in conversations for question in conversation["questions"]]


def evidence_found(store: MemoryStore, conversations: list[dict], k: int = TOP) -> np.ndarray:
    """For each question, the share of its evidence among the hits."""
    shares = []
    for conversation, question in questions_of(conversations):
        hits = store.user(conversation["id"]).recall_messages(question["question"], k=k)
        evidence = set(question["evidence"])
        shares.append(len(evidence & {hit.message.id for hit in hits}) / len(evidence))
    return np.array(shares)


def recorded_signals(store: MemoryStore, conversations: list[dict]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each question: the signals ranked by (turns x signals), and each turn's share of the evidence."""
    examples = []
    for conversation, question in questions_of(conversations):
        with patch.object(message_ranking, "signals", wraps=message_ranking.signals) as spy:
            store.user(conversation["id"]).recall_messages(question["question"])
        signals, rows = message_ranking.signals(*spy.call_args.args), spy.call_args.args[3]
        order, turns = np.lexsort((rows.position, rows.session, rows.at)), conversation["turns"]
        if rows.length[order].tolist() != [len(terms(turn["text"])) // 4 for turn in turns]:
            raise SystemExit(f"The turns of {conversation['id']} must be in order of time, and none may be empty.")
        values = np.column_stack([signals.get(name, np.zeros(len(rows))) for name in SIGNALS])[order]
        is_evidence = np.array([turn["id"] in question["evidence"] for turn in turns])
        examples.append((values, is_evidence / len(set(question["evidence"]))))
    return examples


def fitted_weights(examples: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The weights under which a softmax over each question's turns makes its evidence likeliest (Newton's method)."""
    ridge, weights = 0.3, np.zeros(examples[0][0].shape[1])
    for _ in range(12):
        slope, curvature = -ridge * weights, ridge * np.eye(len(weights))
        for values, evidence in examples:
            chance = np.exp(values @ weights)
            chance /= chance.sum()
            expected = chance @ values
            slope += evidence @ values - expected
            curvature += (values.T * chance) @ values - np.outer(expected, expected)
        step = np.linalg.solve(curvature, slope)
        weights += step / max(1, np.abs(step).max())
    return weights


def held_out(examples: list[tuple[np.ndarray, np.ndarray]], owners: list[str], without: str | None) -> list[float]:
    """Top 10, top 5 and first hit, with each conversation ranked by weights fitted on the others."""
    used = [name != without for name in SIGNALS]
    owned = [(owner, (values[:, used], evidence)) for owner, (values, evidence) in zip(owners, examples, strict=True)]
    results = []
    for left_out in dict.fromkeys(owners):
        weights = fitted_weights([example for owner, example in owned if owner != left_out])
        for values, evidence in (example for owner, example in owned if owner == left_out):
            ranked = evidence[np.argsort(-(values @ weights))]
            results.append((ranked[:TOP].sum(), ranked[:5].sum(), ranked[0] > 0))
    return np.mean(results, axis=0).tolist()


def with_turns_changed(conversations: list[dict], **changes: object) -> list[dict]:
    return [{**each, "turns": [{**turn, **changes} for turn in each["turns"]]} for each in conversations]


def carelessly_typed(conversations: list[dict]) -> list[dict]:
    unpunctuated = str.maketrans("", "", ".,!?'’\"")
    return [
        {**each, "turns": [{**turn, "text": turn["text"].lower().translate(unpunctuated)} for turn in each["turns"]]}
        for each in conversations
    ]


def as_lookups(conversations: list[dict]) -> list[dict]:
    """The same turns, each asked for by its longest word that no other turn has."""
    lookups = []
    for each in conversations:
        words = {turn["id"]: {terms(word): word for word in re.findall(r"\w+", turn["text"])} for turn in each["turns"]}
        holders = Counter(term for held in words.values() for term in held)
        unique = {id: [word for term, word in held.items() if holders[term] == 1] for id, held in words.items()}
        questions = [{"question": max(own, key=len), "evidence": [id]} for id, own in unique.items() if own]
        lookups.append({**each, "questions": questions})
    return lookups


def print_header(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")


def print_row(label: str, shares: list[float]) -> None:
    print(f"| {label} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)


def print_by_category(label: str, backend: str, conversations: list[dict], embeddings: Embeddings | None) -> None:
    categories = np.array([question["category"] for _, question in questions_of(conversations)])
    with filled_store(backend, conversations, embeddings) as store:
        shares = evidence_found(store, conversations)
    print_row(label, [shares.mean(), *(shares[categories == category].mean() for category in CATEGORIES)])


def print_signals(conversations: list[dict], embeddings: Embeddings) -> None:
    print_header("Without", "Held out: top 10", "top 5", "first hit", "Shipped weights: top 10", "rare word first")
    owners = [conversation["id"] for conversation, _ in questions_of(conversations)]
    with filled_store("sqlite", conversations, embeddings) as store:
        examples = recorded_signals(store, conversations)
        for name in [None, *SIGNALS]:
            with patch.dict(message_ranking.WEIGHTS, {name: 0.0} if name else {}):
                shipped = evidence_found(store, conversations).mean()
                looked_up = evidence_found(store, as_lookups(conversations), k=1).mean()
            print_row(name or "nothing", [*held_out(examples, owners, without=name), shipped, looked_up])


def main() -> None:
    backends = ["sqlite", "postgres", "redis"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backends", nargs="+", choices=backends, default=backends)
    parser.add_argument(
        "--variants", action="store_true", help="also measure harder forms of the data, and each signal"
    )
    options = parser.parse_args()
    conversations, embeddings = json.loads(options.data.read_bytes()), OnceEmbeddings()

    print_header("Evidence in the top 10, %", "All", *CATEGORIES.values())
    for backend in options.backends:
        print_by_category(backend, backend, conversations, embeddings)
    if options.variants:
        print_by_category("no embedding model", "sqlite", conversations, None)
        for label, changed in {
            "no speaker names": with_turns_changed(conversations, speaker=None),
            "one session, no dates": with_turns_changed(conversations, session="all", time="2000-01-01T00:00:00Z"),
            "no capitals or punctuation": carelessly_typed(conversations),
        }.items():
            print_by_category(label, "sqlite", changed, embeddings)
        print_signals(conversations, embeddings)


if __name__ == "__main__":
    main()
