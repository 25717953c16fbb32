"""Recall for a turn, warm and without embedding time: for a long history, and for many memories."""

import time

import numpy as np

from benchmarks.bench import BACKENDS, Bench
from benchmarks.contestants import fill
from benchmarks.data import Memories, World
from benchmarks.report import Cell, Result, Table, verdict
from benchmarks.timing import Samples, check
from langchain_memtools import JobOptions
from langchain_memtools.store.internals import runtime_of

TARGET_MS = 5
_SITTING = 100  # messages


def run(bench: Bench) -> Result:
    rows: list[list[Cell]] = []
    for messages, memories in ((bench.size(20_000, 200), 0), (_SITTING, bench.size(1000, 50))):
        for backend in BACKENDS:
            with bench.case() as case:
                p50, processor, tokens = _measure(case, case.url(backend), messages, memories)
            rows.append([backend, messages, memories, tokens, p50, processor, verdict(p50 < TARGET_MS)])
    columns = ["Back end", "Messages", "Memories", "Tokens recalled", "p50 ms", "CPU ms", f"Under {TARGET_MS} ms"]
    note = "`recall_context` with default settings. CPU time is the median for the calling thread, without a server's."
    return Result(tables=[Table("Recall for a turn", columns, rows, note)])


def _measure(bench: Bench, url: str, messages: int, memories: int) -> tuple[float, float, int]:
    world = World()
    store = bench.store(url, embeddings=world.embeddings, jobs=JobOptions(thread=False))
    ann, said, saved = store.user("ann"), world.memories("ann", messages), world.memories("ann", memories)
    fill(store, [saved])
    world.embeddings.teach(said.texts, said.vectors)
    for start in range(0, messages, _SITTING):
        texts = said.texts[start : start + _SITTING]
        ann.session(f"s{start}").add_messages((("human", "ai")[n % 2], text) for n, text in enumerate(texts))
    store.flush(timeout=3600)
    world.embeddings.clear()

    known = saved if memories else Memories("ann", said.texts[::2], said.vectors[::2])
    queries = world.queries([known], bench.size(200, 10))
    for query in queries[:5]:
        ann.recall_context(query.text)
        runtime_of(store).indexes.wait()
    samples, processor = Samples(), []
    for query in queries:
        start = time.thread_time()
        samples.time(ann.recall_context, query.text)
        processor.append(1000 * (time.thread_time() - start))
    found = [query.about in context.text for query, context in zip(queries, samples.results, strict=True)]
    check(np.mean(found) >= 0.9, "what a query paraphrases is recalled")
    return samples.p50, float(np.median(processor)), int(np.median([context.tokens for context in samples.results]))
