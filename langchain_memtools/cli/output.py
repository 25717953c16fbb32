"""All that reaches the terminal. Stored text is shown as text: no control character and no markup has any effect."""

import contextlib
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TextIO

# C0 and C1 controls but tab and newline, line separators, what reverses the direction of text, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: object) -> str:
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def one_line(text: object) -> str:
    return re.sub(r"\s*[\n\t]\s*", " ", harmless(text))


def _write(stream: TextIO, text: object, end: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding), end=end, file=stream, flush=True)


def show(text: object = "", end: str = "\n") -> None:
    """A result, on standard output."""
    _write(sys.stdout, text, end)


def say(text: object, end: str = "\n") -> None:
    """A remark, on standard error."""
    _write(sys.stderr, text, end)


def show_json(value: Any, indent: int | None = 2) -> None:
    show(
        json.dumps(value, indent=indent, default=lambda odd: odd.isoformat() if hasattr(odd, "isoformat") else str(odd))
    )


def show_result(as_json: bool, value: Any, text: str) -> None:
    if as_json:
        show_json(value)
    else:
        show(text)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items() if count) or "nothing"


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else one_line(value)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str) -> None:
    """Columns on a terminal; tab-separated lines in a pipe, where nothing is wrapped."""
    cells = [[cell(value) for value in row] for row in rows]
    if not cells:
        say(if_empty)
    elif not sys.stdout.isatty():
        show("\n".join("\t".join(row) for row in [headings, *cells]))
    else:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        columns = [Column(heading, overflow="fold") for heading in headings]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in cells:
            table.add_row(*map(Text, row))
        Console().print(table)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function of how much is done, and of the total if known. The bar shows only on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (
        label,
        BarColumn(),
        TaskProgressColumn("{task.percentage:.0f}%", "{task.completed:,}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"Warning: {one_line(record.getMessage())}")


@contextlib.contextmanager
def showing_warnings() -> Iterator[None]:
    """The package's warnings can quote stored text and providers' errors."""
    logger, handler = logging.getLogger("langchain_memtools"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
