"""Who may call: a key, or else only this machine, and in a browser only the pages that were named."""

import base64
import hmac
import ipaddress
from collections.abc import Collection
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request

from langchain_memtools.http_server import is_loopback


def check_caller(request: Request, key: str | None, origins: Collection[str]) -> None:
    # CORS only hides a reply from a page. Refusing its request also keeps the agent from running.
    origin = request.headers.get("origin")
    if origin is not None and "*" not in origins and origin not in origins:
        raise HTTPException(403, "This origin is not allowed. Give it to `memtools serve --origin`.")
    if key is not None:
        if not hmac.compare_digest(_given_key(request), key.encode()):
            raise HTTPException(401, "The key is missing or wrong.", {"WWW-Authenticate": "Bearer"})
    elif any(address and _is_remote(address[0]) for address in map(request.scope.get, ("server", "client"))):
        raise HTTPException(403, "Without a key, the agent answers only on loopback. Serve it with one.")


def _given_key(request: Request) -> bytes:
    """A bearer token or, for a widget that is set up for n8n's Basic Auth, the password."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given.encode() if scheme.lower() == "bearer" else b""


def _is_remote(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False  # a Unix socket, or a client in the same process
    return not is_loopback(host)
