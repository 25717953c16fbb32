"""Streamable HTTP, where each request's bearer key says who the user is."""

import hashlib
import socket
from collections.abc import Mapping, Sequence

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware

from langchain_memtools import http_server
from langchain_memtools.mcp.access import Access, checked_keys
from langchain_memtools.mcp.server import Context, Offer, Tools, build_server
from langchain_memtools.store import MemoryStore

_LOCAL_ORIGINS = [f"http://{host}{port}" for host in ("localhost", "127.0.0.1", "[::1]") for port in ("", ":*")]


def _digest(key: str) -> str:
    """Keys are looked up by their hashes, so the time that a lookup takes tells nothing of them."""
    return hashlib.sha256(key.encode()).hexdigest()


class _Clients:
    def __init__(self, tools: Mapping[str, Tools]) -> None:
        self._tools = {_digest(key): own for key, own in tools.items()}

    async def verify_token(self, token: str) -> AccessToken | None:
        client = _digest(token)
        return AccessToken(token=client, client_id=client, scopes=[]) if client in self._tools else None

    def tools_of(self, context: Context) -> Tools:
        assert context.request is not None
        return self._tools[context.request.user.access_token.client_id]


def http_app(
    store: MemoryStore, keys: Mapping[str, Access], offer: Offer | None = None, origins: Sequence[str] = ()
) -> Starlette:
    """An ASGI app that serves /mcp. It keeps no session, so a request has only what its own key allows.

    A web page gets 403, unless it is on this machine or its origin is among `origins`.
    """
    clients = _Clients({key: (offer or Offer()).tools(store, access) for key, access in checked_keys(keys).items()})
    allowed = [*_LOCAL_ORIGINS, *http_server.checked_origins(origins)]
    app = build_server(clients.tools_of).streamable_http_app(
        stateless_http=True,
        json_response=True,
        token_verifier=clients,
        # Checking Host would turn away a reverse proxy or a container.
        transport_security=TransportSecuritySettings(validate_host=False, allowed_origins=allowed),
    )
    app.add_middleware(AuthenticationMiddleware, backend=BearerAuthBackend(clients))
    return app


def serve_http(
    store: MemoryStore,
    keys: Mapping[str, Access],
    offer: Offer | None,
    listener: socket.socket,
    origins: Sequence[str] = (),
) -> None:
    """Serves until interrupted."""
    http_server.run(http_app(store, keys, offer, origins), listener)
