"""Results, as Markdown and as JSON."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

Cell = str | int | float | None
OURS, FLOOR = "memtools", "bare driver"
BY_VECTOR = f'{OURS}, mode="vector"'


@dataclass
class Comparison:
    """Our figure against another. With `within`, the target is "at most so many times theirs"."""

    work: str
    ours: float
    against: str
    theirs: float
    target: float | None
    floor: float | None = None
    unit: str = "ms"
    within: bool = False

    @property
    def ratio(self) -> float:
        advantage = self.ours / self.theirs if self.unit == "/s" else self.theirs / self.ours
        return 1 / advantage if self.within else advantage

    def cells(self) -> list[Cell]:
        ours, theirs, floor = (
            None if value is None else f"{number(value)} {self.unit}" for value in (self.ours, self.theirs, self.floor)
        )
        ratio = f"{number(self.ratio)}x {'as long' if self.within else 'as good'}"
        if self.target is None:
            return [self.work, ours, self.against, theirs, floor, ratio, None, None]
        target = f"{'within ' if self.within else ''}{self.target:g}x"
        met = self.ratio <= self.target if self.within else self.ratio >= self.target
        return [self.work, ours, self.against, theirs, floor, ratio, target, verdict(met)]


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *([_text(cell) for cell in row] for row in self.rows)]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join(part for part in (f"### {self.title}", table, self.note) if part)


@dataclass
class Result:
    """What one section measured, and where."""

    comparisons: list[Comparison] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    conditions: str = ""


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def percent(share: float) -> str:
    return f"{share:.1%}"


def number(value: float) -> str:
    """At least three significant digits."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return number(cell)
    return f"{cell:,}" if isinstance(cell, int) else cell or ""


def comparison_table(comparisons: Sequence[Comparison]) -> Table:
    columns = ["Work", OURS, "Against", "Theirs", "Floor", "Ratio", "Target", ""]
    return Table("Side by side (p50)", columns, [comparison.cells() for comparison in comparisons])


def markdown(results: Iterable[Result]) -> str:
    """All comparisons in one table, then every other table."""
    listed = list(results)
    comparisons = [comparison for result in listed for comparison in result.comparisons]
    tables = [comparison_table(comparisons)] if comparisons else []
    tables += [table for result in listed for table in result.tables]
    conditions = dict.fromkeys(result.conditions for result in listed if result.conditions)
    return "\n\n".join([*(table.markdown() for table in tables), *conditions])


def load(path: Path) -> dict[str, Result]:
    return {
        name: Result(
            [Comparison(**fields) for fields in saved["comparisons"]],
            [Table(**fields) for fields in saved["tables"]],
            saved["conditions"],
        )
        for name, saved in json.loads(path.read_text()).items()
    }


def save(path: Path, section: str, result: Result) -> None:
    """Replaces one section, and keeps the others that the file holds."""
    results = (load(path) if path.exists() else {}) | {section: result}
    path.write_text(json.dumps({name: asdict(one) for name, one in results.items()}, indent=1) + "\n")
