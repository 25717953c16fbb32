"""Recognises the keys and passwords that people type into workflows."""

import re
from collections.abc import Iterator
from typing import Any

from langchain_memtools.interop.n8n.porter.source import snake_case

_SECRET_NAME = re.compile(
    r"(^|_)(auth|authorization|authentication|bearer|cookie|credentials?|jwt|pass|pwd|sig|signature|appid|app_id"
    r"|(api|access|private|secret|subscription|license|auth|master|app|functions|consumer|client)_?key)(_|$)"
    r"|(?<!page_)(?<!next_)token$|secret|passw|apikey|^(x_(\w+_)?)?key$"
)
_KNOWN_SHAPES = (
    r"\b(?:sk|[pr]k_live|gsk|xai|pplx|hf|ghp|gho|ghs|github_pat|glpat|xox[a-z]|shpat|ntn|tvly|apify_api|whsec)[-_]"
    r"(?=[\w-]*[A-Z\d])[\w-]{16,}",
    r"\bAIza[\w-]{30,}|\bAKIA[A-Z0-9]{16}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(?<!\d)\d{6,12}:[\w-]{30,}",  # a Telegram bot
    r"(?<=hooks\.slack\.com/services/)[\w/]+|(?<=/api/webhooks/)\d+/[\w-]+",
    r"(?<=://)[^\s/:@{}]*:[^\s/@{}]+(?=@)",
    r"(?<=Bearer )(?=[\w.~+/=-]*\d)[\w.~+/=-]{8,}",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]*PRIVATE KEY-----",
)
_ASSIGNED = re.compile(r"""\b([\w-]{1,40})["']? ?(?:[:=]| is) ?["'`]?(?=([^\s"'`&,;{}()]{8,}))""")
_LITERAL = re.compile(r"""(["'`])((?:(?!\1).)*)\1""")
HIDDEN = "<secret>"
_ROW_NAMES = ("name", "fieldId", "column", "keyName", "lookupColumn")
_ROW_VALUES = ("value", "stringValue", "fieldValue", "keyValue", "lookupValue")
_ID_NAME = re.compile(r"(Id|ID|_id|^id|^calendar|^base|^table|^sheetName|^documentURL)$")
_LONG_RUN = re.compile(r"(?<!\$fromAI\(')(?<![\w+-])[\w+-]{20,}", re.ASCII)  # but not the name of an argument
_ONLY_A_REFERENCE = re.compile(r"=?\{\{[\s\w$.?]*\}\}")
# password = 'x', PASSWORD 'x', "token": "x" and ?key=x
_LABELLED = re.compile(r"""\b([\w-]{1,40})(["']?\s*[:=]\s*["'`]|\s+'|=)((?<=["'`])[^"'`{]+|[^\s"'`&{]+)""")


def is_secret_name(name: str) -> bool:
    words = snake_case(name[-32:])
    return bool(_SECRET_NAME.search(words)) and not words.endswith("_type")


def is_opaque(value: str, length: int = 20) -> bool:
    """Whether a value looks made by a machine: one long run with both letters and digits."""
    is_run = re.fullmatch(rf"[\w.~+/=!@#$%^*-]{{{length},}}", value, re.ASCII)
    return bool(is_run and re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


class Secrets:
    """Finds secrets in any text: by their shape, or because the workflow gives them a secret's name somewhere."""

    def __init__(self, parameters: Any) -> None:
        # A bare "key" is more often a database's than a secret.
        values = {value for name, value in _named(parameters) if is_opaque(value, 20 if name == "key" else 8)}
        named = sorted(values, key=lambda value: (-len(value), value))
        self._pattern = re.compile(f"({'|'.join([*_KNOWN_SHAPES, *map(re.escape, named)])})")

    def split(self, text: str) -> list[str]:
        """Ordinary text at the even places, and secrets at the odd ones."""
        return self._pattern.split(text)

    def hidden(self, value: Any, name: str = "") -> Any:
        """A node's parameters without what may be a secret. The id of a sheet or a calendar is kept."""
        if isinstance(value, dict):
            # A row's value goes by the row's name, and a resource locator's by the parameter's.
            names = [value[key] for key in _ROW_NAMES if isinstance(value.get(key), str)] or [name]
            return {k: self.hidden(entry, names[0] if k in _ROW_VALUES else k) for k, entry in value.items()}
        if isinstance(value, list):
            return [self.hidden(entry, name) for entry in value]
        if not isinstance(value, str):
            return HIDDEN if is_secret_name(name) and not isinstance(value, bool) else value
        if is_secret_name(name) and name != "authentication" and not _ONLY_A_REFERENCE.fullmatch(value):
            return HIDDEN
        value = self._pattern.sub(HIDDEN, value)
        value = _LABELLED.sub(lambda s: s[1] + s[2] + HIDDEN if is_secret_name(s[1]) else s[0], value)
        return value if _ID_NAME.search(name) else _LONG_RUN.sub(lambda s: HIDDEN if is_opaque(s[0]) else s[0], value)

    def redact(self, code: str) -> str:
        """JavaScript that is safe to show. If it speaks of a secret, none of its longer strings is."""
        code = self._pattern.sub(HIDDEN, code)
        is_suspect = any(map(is_secret_name, re.findall(r"[\w-]+", code)))
        return _LITERAL.sub(lambda s: HIDDEN if is_opaque(s[2]) or (is_suspect and s[2][3:]) else s[0], code)


def _named(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, entry in value.items():
            is_row = key in ("value", "stringValue") and isinstance(value.get("name"), str)
            yield from _named(entry, value["name"] if is_row else str(key))
    elif isinstance(value, list):
        for entry in value:
            yield from _named(entry, name)
    elif isinstance(value, str):
        if is_secret_name(name):
            yield name, value.removeprefix("=").rpartition(" ")[2]
        yield from ((label, found.rstrip(".")) for label, found in _ASSIGNED.findall(value) if is_secret_name(label))
