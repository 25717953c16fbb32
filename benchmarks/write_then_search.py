"""SQLite and Redis with 100,000 memories for one user: a search after a write must not load the index again."""

from benchmarks.bench import Bench
from benchmarks.contestants import fill, our_search
from benchmarks.data import Memories, World
from benchmarks.recall import check_fused
from benchmarks.report import Cell, Comparison, Result, Table
from benchmarks.timing import Samples, check

STEPS = ("First search", "Search", "Write", "Search after it", "After another's write", "After another's deletion")


def run(bench: Bench) -> Result:
    world, comparisons = World(), []
    memories = world.memories("ann", bench.size(100_000, 500))
    rows: list[list[Cell]] = []
    for backend in ("SQLite", "Redis"):
        with bench.case() as case:
            p50 = _measure(case, case.url(backend), world, memories)
        rows.append([backend, *p50.values()])
        work = f"Recall after a write, {backend}, {len(memories.texts):,} memories"
        comparisons.append(
            Comparison(work, p50["Search after it"], "itself with no write", p50["Search"], 2, within=True)
        )
    note = (
        "The first search loads the index. The other writer is a second `MemoryStore`, which shares no index with it."
    )
    title = f"Write, then search, among {len(memories.texts):,} (p50 ms)"
    return Result(comparisons, [Table(title, ["Back end", *STEPS], rows, note)])


def _measure(bench: Bench, url: str, world: World, memories: Memories) -> dict[str, float]:
    store, other = (bench.store(url, embeddings=world.embeddings) for _ in range(2))
    user, batch = memories.user, 5000
    for start in range(0, len(memories.texts), batch):
        fill(other, [Memories(user, memories.texts[start : start + batch], memories.vectors[start : start + batch])])
    times = {step: Samples() for step in STEPS}
    first, plain, write, after_own, after_other, after_deletion = times.values()
    search, queries = our_search(store), world.queries([memories], bench.size(50, 3))
    first.time(search, world.query(memories))
    for query in queries:
        plain.time(search, query)
        ours, theirs = world.memories(user, 1), world.memories(user, 1)
        for new in (ours, theirs):
            world.embeddings.teach(new.texts, new.vectors)
        write.time(store.user(user).remember, ours.texts[0])
        check(ours.texts[0] in after_own.time(search, world.query(ours)), "a search sees the write before it")
        written, asked = other.user(user).remember(theirs.texts[0]), world.query(theirs)
        check(written.text in after_other.time(search, asked), "a search sees another's write")
        other.user(user).forget(written.id)
        check(written.text not in after_deletion.time(search, asked), "a search sees another's deletion")
    check_fused(queries, plain.results)
    return {step: samples.p50 for step, samples in times.items()}
