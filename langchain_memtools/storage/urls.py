"""Reads store URLs, and keeps their passwords out of messages."""

import re
from typing import Literal
from urllib.parse import parse_qsl, unquote

from langchain_memtools.errors import InvalidInput

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+._-]+)://")
_USERINFO_PASSWORD = re.compile(r"(://[^:/]*:)(.*)(?=@)", re.DOTALL)
_PARAMETER_PASSWORD = re.compile(r"(password\s*=\s*)([^&\s]*)", re.IGNORECASE)
_REDIS_SCHEMES = ("redis", "rediss", "redis+cluster", "rediss+cluster")


def kind_of(url: str) -> Literal["sqlite", "postgres", "redis"]:
    match = _SCHEME.match(url)
    if match is None:
        # Taken as a file name, a mistyped address would quietly make a new, empty store.
        if not url.strip() or re.search(r"://|^\s*(postgres(ql)?|rediss?|sqlite):|\b(host|dbname)=", url):
            raise InvalidInput("The address is neither a file path nor a URL such as postgresql://host/db.")
        return "sqlite"
    scheme = match[1].lower()
    if scheme in _REDIS_SCHEMES:
        return "redis"
    match scheme.partition("+")[0]:
        case "sqlite":
            return "sqlite"
        case "postgres" | "postgresql":
            return "postgres"
    raise InvalidInput(
        f"Unknown URL scheme {scheme!r}. Use a file path, :memory:, sqlite:///, postgresql://, redis://, rediss:// "
        "or redis+cluster://."
    )


def is_read_only(url: str) -> bool:
    """Whether a SQLite URL asks for that in SQLite's own words."""
    options = parse_qsl(url.partition("?")[2]) if _SCHEME.match(url) and kind_of(url) == "sqlite" else []
    return ("mode", "ro") in options or ("immutable", "1") in options


def redacted(url: str) -> str:
    return _PARAMETER_PASSWORD.sub(r"\1***", _USERINFO_PASSWORD.sub(r"\1***", url))


def without_password(message: str, url: str) -> str:
    """A driver's message with the URL's password removed, and its pieces: a driver that misreads it quotes those."""
    for match in (_USERINFO_PASSWORD.search(url), _PARAMETER_PASSWORD.search(url)):
        if match:
            for secret in (match[2], unquote(match[2]), *re.split(r"[@/:?#&=]", match[2])):
                if secret:
                    message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message.strip()
