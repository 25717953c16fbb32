"""Who is let in, and what keeps the other sites in their browser out."""

import inspect
import secrets
from collections.abc import Awaitable, Callable, Iterable
from urllib.parse import quote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response

from langchain_memtools.http_server import is_loopback
from langchain_memtools.ui.rendering import STYLE_HASH, rendered

Authorize = Callable[[Request], bool | Awaitable[bool]]

_COOKIE = "memtools_inspector"
_HEADERS = {
    # No script runs, and nothing is loaded from elsewhere, whatever a stored text holds.
    "Content-Security-Policy": f"default-src 'none'; style-src '{STYLE_HASH}'; img-src 'self' data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Gate:
    def __init__(self, authorize: Authorize | None, hosts: Iterable[str]) -> None:
        self._authorize = authorize
        self._hosts = {_host_name(host) for host in hosts} - {""}
        self._keys: set[str] = set()
        self._session = secrets.token_urlsafe(32)
        # A browser sends a cookie to every port of its host. This one is for a path that no other server knows.
        self.prefix = "" if authorize else f"/{secrets.token_hex(8)}"

    def new_key(self) -> str:
        self._keys.add(key := secrets.token_urlsafe(24))
        return key

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await self._intercepted(request) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    async def _intercepted(self, request: Request) -> Response | None:
        """The answer to a request that goes no further."""
        # A site can point its own name at this machine (DNS rebinding), but the request still carries that name.
        host = _host_name(request.headers.get("host", ""))
        if not (is_loopback(host) or host in self._hosts):
            return notice(403, "Unknown host", "Use the address that was printed, or name this host in hosts=.")
        if request.method == "GET" and (key := request.query_params.get("key")) in self._keys:
            self._keys.remove(key)
            return self._welcome(request)
        if _is_from_another_site(request):
            return notice(403, "Opened from another site", "To open this page, paste its address in the address bar.")
        if self._authorize:
            answer = await run_in_threadpool(self._authorize, request)
            allowed = (await answer if inspect.isawaitable(answer) else answer) is True
            return None if allowed else notice(403, "Not allowed", "Sign in with an account that may inspect memory.")
        if secrets.compare_digest(request.cookies.get(_COOKIE, "").encode(), self._session.encode()):
            return None
        advice = "Open the link that memtools ui printed. It works once: for another browser, start the command again."
        return notice(403, "This browser is not signed in", advice)

    def _welcome(self, request: Request) -> Response:
        # After a redirect, a browser would hold the cookie back if the link was clicked on a web page.
        response = notice(200, "Signed in", "The inspector is opening.")
        # It is relative, since a proxy may have changed the scheme or the host.
        response.headers["Refresh"] = f"0; url={request.url.remove_query_params('key').replace(scheme='', netloc='')}"
        path, secure = quote(request.scope.get("root_path", "") + self.prefix), request.url.scheme == "https"
        response.set_cookie(_COOKIE, self._session, path=path, secure=secure, httponly=True, samesite="strict")
        return response


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_from_another_site(request: Request) -> bool:
    """Another port of the same host counts as one. A change must show where it comes from."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if origin := request.headers.get("origin"):
        return origin.partition("://")[2] != request.headers["host"]
    return request.method not in ("GET", "HEAD")


def notice(status: int, title: str, advice: str) -> Response:
    """It tells nothing of the store."""
    return rendered("notice", status, title=title, advice=advice)
