"""The request behind a ported HTTP tool."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx
from langchain_core.tools import ToolException

from langchain_memtools.interop.n8n.runtime.values import present, text, to_json

MAX_RESPONSE_CHARACTERS = 200_000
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
) -> str:
    """Returns the response's text. A failure goes back to the model, without the URL, which may hold a key."""
    sent = _texts(headers)
    if any(name.lower() == "host" for name in sent):
        raise ToolException("The Host header cannot be set.")
    try:
        target = httpx.URL(url)
        # What the URL itself fixes cannot be overridden.
        if extra := {name: value for name, value in _texts(query).items() if name not in target.params}:
            target = target.copy_merge_params(extra)
        with httpx.Client(auth=auth, timeout=timeout) as client:
            if json is not None:
                content = to_json(json)
                client.headers["Content-Type"] = "application/json"
            request = client.build_request(method, target, headers=sent, content=content, data=_texts(form) or None)
            return _send(client, request)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ToolException(f"The request failed: {type(error).__name__}.") from None


def _texts(values: Mapping[str, Any] | None) -> dict[str, str]:
    return {name: text(value) for name, value in present(values or {}).items()}


def _send(client: httpx.Client, request: httpx.Request) -> str:
    for _ in range(MAX_REDIRECTS + 1):
        response = client.send(request, stream=True)
        try:
            redirect = response.next_request
            if redirect is None:
                return _read(response)
        finally:
            response.close()
        if (redirect.url.scheme, redirect.url.netloc) != (request.url.scheme, request.url.netloc):
            raise ToolException(f"The server redirects to {redirect.url.scheme}://{redirect.url.host}: not followed.")
        request = redirect
    raise ToolException(f"The server redirected more than {MAX_REDIRECTS} times.")


def _read(response: httpx.Response) -> str:
    body = ""
    for chunk in response.iter_text():
        body += chunk
        if len(body) > MAX_RESPONSE_CHARACTERS:
            body = f"{body[:MAX_RESPONSE_CHARACTERS]} …[truncated]"
            break
    if response.is_error:
        raise ToolException(f"HTTP {response.status_code}: {body}")
    return body
