"""Writes pieces of Python. Text from a workflow reaches a program only through `quoted`, `block` and `docstring`."""

import ast
import re
import subprocess
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

from langchain_memtools.errors import Unavailable
from langchain_memtools.interop.n8n.porter.report import printable

WIDTH = 88


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def _escaped(text: str) -> str:
    return printable(text.replace("\\", "\\\\"))


def _without_closing_quotes(escaped: str) -> str:
    return re.sub(r'"(?=""|"?\Z)', r'\\"', escaped)


def _wrapped(line: str, limit: int) -> Iterator[str]:
    """Pieces that join to `line`, cut after spaces where there are some, and never inside an escape."""
    piece = ""
    for word in re.findall(r"[^ ]+ ?| ", line):
        for part in [word] if width(word) <= limit else re.findall(r"\\(?:x..|u.{4}|U.{8}|.)|.", word):
            if width(piece + part) > limit:
                yield piece
                piece = ""
            piece += part
    yield piece


def quoted(text: str) -> str:
    return '"' + _escaped(text).replace('"', '\\"') + '"'


def block(text: str) -> str:
    """A triple-quoted literal of exactly `text`, line for line, for the left margin."""
    return '"""\\\n' + _without_closing_quotes("\n".join(map(_escaped, text.split("\n")))) + '"""'


def docstring(*paragraphs: str) -> str:
    wrapped = (
        _wrapped(_without_closing_quotes(_escaped(" ".join(each.split()))), WIDTH - 10) for each in paragraphs if each
    )
    text = "\n\n".join("\n".join(line.rstrip() for line in lines) for lines in wrapped)
    return f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'


def snake_case(name: str) -> str:
    """The ASCII words of a name, or "" if it has none."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().replace("OpenAI", "Openai")
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower())
    while len(words) > 1 and len("_".join(words)) > 32:
        words.pop()
    return re.sub(r"^(?=\d)", "n", "_".join(words)[:32])


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    numbered = (f"{wanted}_{number}" for number in count(2))
    return next(name for name in numbered if name not in taken) if wanted in taken else wanted


def call(function: str, /, *arguments: str, **keywords: str | None) -> str:
    """A call. Keywords that are None are left out."""
    named = [f"{name}={value}" for name, value in keywords.items() if value is not None]
    return f"{function}({', '.join([*arguments, *named])})"


def listed(entries: Iterable[str]) -> str:
    return f"[{', '.join(entries)}]"


def mapping(entries: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in dict(entries).items()) + "}"


def names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def tidy(source: str) -> str:
    """Drops unused imports and formats. Trailing commas keep the layout under a project's longer lines too."""
    fix = ("check", "--fix-only", "--extend-select", "COM812,I,SIM,C4,UP,RUF")
    for command in (fix, ("format",), fix, ("format",)):
        options = ("--isolated", "--no-cache", "--quiet", "--target-version", "py311", "-")
        result = subprocess.run(
            [sys.executable, "-P", "-m", "ruff", *command, *options],
            input=source,
            capture_output=True,
            encoding="utf-8",
        )
        if result.returncode:
            raise Unavailable(f"ruff could not format the program: {printable(result.stderr)}")
        source = result.stdout
    return source
