"""How much of the labelled evidence an agent's model is sent, beside LangGraph's store with the same budget.

    python -m benchmarks.evidence locomo.json.gz beam.json.gz ... [--backend postgres] [--cache vectors.db]

docs/search-quality.md describes the data and the method.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from langgraph.store.memory import InMemoryStore

from benchmarks.labelled_chats import CachedEmbeddings, evidence_in, filled_store, print_table, read_sets
from langchain_memtools import MemoryStore, Recall, create_memory_agent
from langchain_memtools.conversations.tokens import count_text
from langchain_memtools.search import shortlist
from langchain_memtools.search.keywords import rarity_of, saturated
from langchain_memtools.search.message_ranking import WEIGHTS
from langchain_memtools.search.terms import query_terms, terms
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import walk
from langchain_memtools.store.internals import runtime_of
from testkit import servers
from testkit.models import ScriptedModel

TOP = 10
# Messages that no memory should bear on. A model wrote them.
IMPERSONAL = [
    "Hi",
    "Good morning!",
    "Thanks a lot",
    "Hello, how are you?",
    "What is 17 * 23?",
    "Calculate 15% of 240",
    "What is the square root of 144?",
    "What is the capital of Australia?",
    "Who wrote Pride and Prejudice?",
    "When did the Second World War end?",
    "How many legs does a spider have?",
    "Why is the sky blue?",
    "Explain how photosynthesis works.",
    "What is the boiling point of water?",
    "How far is the Moon from the Earth?",
    "Which planet is the largest?",
]

Figures = dict[str, list[float]]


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


def measure_agent(store: MemoryStore, chat: dict, figures: Figures) -> None:
    """Each question is put to an agent with default settings, in a new conversation that is then deleted."""
    requests: list[list] = []
    agent = create_memory_agent(ScriptedModel(lambda messages: requests.append(messages) or "Noted."), store=store)

    def recalled_for(text: str) -> str:
        agent.invoke({"messages": [text]}, {"configurable": {"user_id": chat["id"], "session_id": "the question"}})
        store.user(chat["id"]).session("the question").delete()
        sent = (str(message.text) for message in requests.pop() if message.type != "system")
        return "".join(one for one in sent if one.startswith("<recalled_memory>"))

    for question in chat["questions"]:
        recalled = recalled_for(question["question"])
        figures["Evidence in the prompt, %: ours"].append(100 * evidence_in(recalled, question))
        figures["Tokens recalled for a question"].append(count_text(recalled))
    figures["Tokens recalled for an impersonal message"] += [count_text(recalled_for(text)) for text in IMPERSONAL]


def note_top(label: str, ids: list[str], question: dict, figures: Figures) -> None:
    share = float(np.mean([id in ids[:TOP] for id in set(question["evidence"])]))
    figures[f"Evidence in the top 10, %: {label}"].append(100 * share)
    figures[f"Questions with all of it in the top 10, %: {label}"].append(100 * (share == 1))


def measure_search(store: MemoryStore, chat: dict, figures: Figures) -> None:
    counts = [Counter(np.frombuffer(terms(turn["text"]), "<u4").tolist()) for turn in chat["turns"]]
    lengths = np.array([count.total() for count in counts])
    for question in chat["questions"]:
        hits = store.user(chat["id"]).recall_messages(question["question"], k=TOP)
        note_top("`recall_messages`", [hit.id for hit in hits], question, figures)
        held = np.array([[count[term] for count in counts] for term in query_terms(question["question"])])
        bm25 = rarity_of((held > 0).sum(axis=1), len(counts)) @ saturated(held, lengths / lengths.mean())
        note_top("BM25 alone", [chat["turns"][place]["id"] for place in np.argsort(-bm25)[:TOP]], question, figures)


def measure_langgraph(chat: dict, embeddings: CachedEmbeddings, figures: Figures) -> None:
    """Whole messages by cosine, each with its date and speaker. One that does not fit is passed over for the next."""
    store = InMemoryStore(index={"dims": len(embeddings.embed_query("")), "embed": embeddings, "fields": ["text"]})
    for turn in chat["turns"]:
        store.put(("messages",), turn["id"], turn)
    for question in chat["questions"]:
        found = store.search(("messages",), query=question["question"], limit=100)
        prompt = ""
        for turn in (item.value for item in found):
            line = f"- [{turn['time'][:10]}] {turn['speaker']}: {turn['text']}\n"
            prompt += line if count_text(prompt + line) <= Recall().tokens else ""
        figures["Evidence in the prompt, %: LangGraph's store"].append(100 * evidence_in(prompt, question))
        note_top("cosine alone", [item.key for item in found], question, figures)


def measure_index(store: MemoryStore, chat: dict, figures: Figures) -> None:
    """Bytes of the entries' ids, bodies, terms and half-precision vectors, without the database's own overhead."""
    entries = list(walk(runtime_of(store).records, chat["id"], spaces.MESSAGE, vectors=True))
    stored = sum(len(one.id) + len(one.body) + len(one.terms) + 2 * len(one.vector) for one in entries)
    figures["Passages for each 100 messages"].append(100 * len(entries) / len(chat["turns"]))
    figures["Bytes of index for each message"].append(stored / len(chat["turns"]))


def measure(chats: list[dict], backend: str, embeddings: CachedEmbeddings, peer: bool = True) -> Figures:
    figures: Figures = defaultdict(list)
    embeddings.characters = 0
    with empty_database(backend) as url, filled_store(url, chats, embeddings) as store:
        said = sum(len(turn["text"]) for chat in chats for turn in chat["turns"])
        figures["Characters embedded for each 100 said"].append(100 * embeddings.characters / said)
        for chat in chats:
            measure_index(store, chat, figures)
            measure_search(store, chat, figures)
            measure_agent(store, chat, figures)
            if peer:
                measure_langgraph(chat, embeddings, figures)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--backend", choices=["sqlite", "postgres", "redis"], default="sqlite")
    parser.add_argument("--cache", default=":memory:", help="a file that keeps vectors between runs")
    parser.add_argument("--no-peer", action="store_true", help="leave out LangGraph's store, and half the embedding")
    parser.add_argument("--without", choices=WEIGHTS, help="a ranking signal to switch off")
    parser.add_argument("--shortlist", action="store_true", help="rank a shortlist, as for a user with many messages")
    options = parser.parse_args()
    if options.without:
        WEIGHTS[options.without] = (0, 0)
    if options.shortlist:
        shortlist.RANKED_IN_FULL = 0
    sets, embeddings = read_sets(options.data), CachedEmbeddings(options.cache)
    results = [measure(chats, options.backend, embeddings, not options.no_peer) for chats in sets.values()]
    rows = {label: [f"{np.mean(figures[label]):.1f}" for figures in results] for label in sorted(results[0])}
    print_table(["", *sets], rows)


if __name__ == "__main__":
    main()
