"""The request behind a ported HTTP tool."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import httpx
from langchain_core.tools import ToolException

from langchain_memtools.interop.n8n.runtime.values import present, text, to_json

MAX_RESPONSE_CHARACTERS = 200_000
MAX_CHARACTERS_READ = 20_000_000
MAX_REDIRECTS = 5


def segment(value: Any) -> str:
    """A value as one piece of a URL's path, which it cannot leave."""
    if text(value) in ("", ".", ".."):
        raise ToolException(f"{text(value)!r} cannot be part of the URL's path.")
    return encode(value)


def encode(value: Any) -> str:
    """`encodeURIComponent(value)`"""
    return quote(text(value), safe="")


def http_request(
    method: str,
    url: str,
    *,
    query: Mapping[str, Any] | None = None,
    headers: Mapping[str, Any] | None = None,
    json: Any = None,
    form: Mapping[str, Any] | None = None,
    content: str | None = None,
    auth: tuple[str, str] | None = None,
    timeout: float = 300,
    shown: Callable[[str], str] | None = None,
) -> str:
    """Returns the response's text. A failure goes back to the model, without the URL, which may hold a key.

    `shown` picks the part of a successful response that the model may see.
    """
    sent = _texts(headers)
    if any(name.lower() == "host" for name in sent):
        raise ToolException("The Host header cannot be set.")
    try:
        target = httpx.URL(url)
        if extra := present(query or {}):
            added = urlencode([pair for name, value in extra.items() for pair in _pairs(name, value)], quote_via=quote)
            target = target.copy_with(query=b"&".join(filter(None, [target.query, added.encode()])))
        with httpx.Client(auth=auth, timeout=timeout) as client:
            if json is not None:
                content = to_json(json)
                client.headers["Content-Type"] = "application/json"
            request = client.build_request(method, target, headers=sent, content=content, data=_texts(form) or None)
            body = _send(client, request, MAX_CHARACTERS_READ if shown else MAX_RESPONSE_CHARACTERS)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ToolException(f"The request failed: {type(error).__name__}.") from None
    return _cut(shown(body) if shown else body)


def _pairs(name: str, value: Any) -> list[tuple[str, str]]:
    return [(name, text(each)) for each in (value if isinstance(value, list) else [value])]


def _texts(values: Mapping[str, Any] | None) -> dict[str, str]:
    return {name: text(value) for name, value in present(values or {}).items()}


def _send(client: httpx.Client, request: httpx.Request, limit: int) -> str:
    for _ in range(MAX_REDIRECTS + 1):
        response = client.send(request, stream=True)
        try:
            redirect = response.next_request
            if redirect is None:
                return _read(response, limit)
        finally:
            response.close()
        if (redirect.url.scheme, redirect.url.netloc) != (request.url.scheme, request.url.netloc):
            raise ToolException(f"The server redirects to {redirect.url.scheme}://{redirect.url.host}: not followed.")
        request = redirect
    raise ToolException(f"The server redirected more than {MAX_REDIRECTS} times.")


def _read(response: httpx.Response, limit: int) -> str:
    body = ""
    for chunk in response.iter_text():
        body += chunk
        if len(body) > limit:
            break
    if response.is_error:
        raise ToolException(f"HTTP {response.status_code}: {_cut(body)}")
    return body


def _cut(body: str) -> str:
    return f"{body[:MAX_RESPONSE_CHARACTERS]} …[truncated]" if len(body) > MAX_RESPONSE_CHARACTERS else body
