"""What the package's HTTP servers share: their keys and origins, their socket and the ASGI server."""

import ipaddress
import re
import socket
from collections.abc import Collection
from typing import Any

from langchain_memtools.errors import InvalidInput, Unavailable

_SHORTEST_KEY = 16


def checked_key(key: str) -> str:
    if not re.fullmatch(rf"[!-~]{{{_SHORTEST_KEY},}}", key):
        raise InvalidInput(
            f"A key is at least {_SHORTEST_KEY} ASCII characters, with no space. `openssl rand -hex 24` makes one."
        )
    return key


def checked_origins(origins: Collection[str]) -> list[str]:
    tidied = [origin.lower().removesuffix("/") for origin in ([origins] if isinstance(origins, str) else origins)]
    for origin in tidied:
        if not re.fullmatch(r"\*|[a-z][\w+.-]*://[^/\s*?#@,]+", origin):
            raise InvalidInput(f"An origin is a scheme and a host, such as https://example.com, not {origin!r}.")
    return tidied


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def listen(host: str = "127.0.0.1", port: int = 8765) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"Cannot listen on port {port} of {host}: {error.strerror}.") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def run(app: Any, listener: socket.socket) -> None:
    """Serves until interrupted."""
    import uvicorn  # it comes with the extra of whichever server this is

    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
