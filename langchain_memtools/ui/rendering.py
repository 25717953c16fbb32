"""Templates, and how values look in them. Jinja escapes every value."""

import base64
import hashlib
import json
import re
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any
from urllib.parse import quote, unquote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

# The style is in each page, so that a page which refuses a visitor needs no second request.
_STYLE = files(__package__).joinpath("style.css").read_text("utf-8")
STYLE_HASH = "sha256-" + base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

# Control characters, marks that reorder the text around them, and halves of a surrogate pair.
_UNSHOWABLE = r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff"


def visible(text: str) -> str:
    """Characters that a page cannot show as they are become escapes, such as \\x00."""
    text = re.sub(r"\r\n?", "\n", text)
    return re.sub(f"[{_UNSHOWABLE}]", lambda found: _escape(found[0]), text)


def unescaped(edited: str, original: str) -> str:
    """Undoes `visible` in an edit of a text, for the characters that the text had."""
    for character in set(re.findall(f"[{_UNSHOWABLE}]", original)):
        edited = edited.replace(_escape(character), character)
    return edited


def spelled(id: str) -> str:
    """An id that can be told from a similar one, and typed: what cannot be seen in it becomes an escape."""
    shown = "".join(character if character.isprintable() else _escape(character) for character in id)
    return re.sub(r"^ | $|(?<= ) ", r"\\x20", shown)


def _escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def packed(id: str) -> str:
    """An id in a form that comes back unchanged from a link or a form's field."""
    return re.sub(rf"[%\t\r\n{_UNSHOWABLE}]", lambda found: quote(found[0], errors="surrogatepass"), id)


def unpacked(text: str) -> str:
    try:
        return unquote(text, errors="surrogatepass")
    except UnicodeDecodeError:
        return text  # `packed` did not write it, so it stands for itself


def as_json(value: object, indent: int | None = 2) -> str:
    text = json.dumps(value, indent=indent, ensure_ascii=False, skipkeys=True, default=repr)
    return re.sub(f"[{_UNSHOWABLE}]", lambda found: json.dumps(found[0])[1:-1], text)


def _when(at: datetime) -> str:
    return f"{at.astimezone(UTC):%d %b %Y, %H:%M} UTC".lstrip("0")


def _day(iso: str) -> str:
    return f"{datetime.fromisoformat(iso):%d %b %Y}".lstrip("0")


def _counted(count: int, one: str, several: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def _finalized(value: object) -> object:
    if value is None:
        return ""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalized,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(packed=packed, spelled=spelled, json=as_json, when=_when, day=_day, counted=_counted)
_templates.globals["style"] = Markup(_STYLE)


def rendered(template: str, status: int, /, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)
