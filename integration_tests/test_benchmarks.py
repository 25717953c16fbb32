"""The benchmarks still run, at tiny sizes. Each section checks its contestants' answers; nothing here checks a time."""

import importlib
import itertools

import pytest

from benchmarks import report
from benchmarks.__main__ import SECTIONS, main
from benchmarks.bench import Bench
from benchmarks.data import World
from benchmarks.recall import check_fused
from benchmarks.report import Comparison, Result, Table
from benchmarks.timing import WrongResult, race

NEED_THE_BENCH_GROUP = {"agent", "stores", "network", "network_others", "network_largest"}
NEVER_TINY = {"one_collection"}  # an HNSW index is built only past 30,000 memories


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the peers' own
@pytest.mark.parametrize("section", [name for name in SECTIONS if name not in NEED_THE_BENCH_GROUP | NEVER_TINY])
def test_section_runs(section, postgres_server_url, redis_server_url):
    with Bench(postgres_server_url, redis_server_url, quick=True) as bench:
        result = importlib.import_module(f"benchmarks.{section}").run(bench)

    assert result.comparisons or result.tables
    assert all(one.ours > 0 and one.theirs > 0 for one in result.comparisons)
    assert all({len(row) for row in table.rows} == {len(table.columns)} for table in result.tables)


@pytest.mark.parametrize(
    ("comparison", "ratio", "met"),
    [
        (Comparison("time", 1.0, "peer", 3.0, target=3), 3, True),
        (Comparison("time", 2.0, "peer", 1.0, target=1), 0.5, False),
        (Comparison("rate", 600.0, "peer", 100.0, target=5, unit="/s"), 6, True),
        (Comparison("rate", 100.0, "peer", 400.0, target=1, unit="/s"), 0.25, False),
        (Comparison("bound", 1.5, "floor", 1.0, target=2, within=True), 1.5, True),
        (Comparison("bound", 4.0, "floor", 1.0, target=2, within=True), 4, False),
    ],
)
def test_ratio_and_verdict(comparison, ratio, met):
    assert comparison.ratio == pytest.approx(ratio)
    assert comparison.cells()[-1] == report.verdict(met)


def test_every_contestant_gets_every_block_and_follows_each_of_the_others():
    order = []
    samples = race({name: lambda item, name=name: order.append(name) or item for name in "abc"}, range(60), block=2)
    assert [one.results for one in samples.values()] == [list(range(60))] * 3
    assert order[::2] == order[1::2]
    assert set(itertools.pairwise(order)) >= set(itertools.permutations("abc", 2))


def test_wrong_answers_stop_a_benchmark():
    world = World(8)
    queries = world.queries([world.memories("ann", 50)], 3)
    with pytest.raises(WrongResult, match="paraphrases"):
        check_fused(queries, [world.texts(10) for _ in queries])


def test_saving_a_section_keeps_the_others(tmp_path, capsys):
    path = tmp_path / "results.json"
    report.save(path, "recall", Result([Comparison("Old recall", 1.0, "peer", 2.0, 3)]))
    report.save(path, "startup", Result(tables=[Table("Start-up", ["Work", "ms"], [["import", 12.345]])]))
    report.save(path, "recall", Result([Comparison("New recall", 1.0, "peer", 4.0, 3)]))

    main(["--saved", str(path)])

    shown = capsys.readouterr().out
    assert "| New recall | 1.00 ms | peer | 4.00 ms |  | 4.00x as good | 3x | met |" in shown
    assert "| import | 12.3 |" in shown
    assert "Old recall" not in shown
