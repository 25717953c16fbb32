"""A loopback proxy that makes a local server as slow to reach as one across a network, and counts the traffic.

with LatencyProxy(postgres_url, latency=0.004) as proxy, MemoryStore(proxy.url) as store:
    with proxy.counting() as traffic:
        store.user("ann").remember("tea")
    print(traffic.trips, traffic.sent, traffic.received)

It runs in a process of its own, so it does not compete with the client for the interpreter's lock.
"""

import mmap
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from urllib.parse import urlsplit

from testkit.process import HOST, Server

_TRIPS, _SENT, _RECEIVED, _CONNECTIONS = range(4)


@dataclass
class Traffic:
    trips: int = 0
    """Times that a client spoke first, or after an answer. Requests sent without waiting in between are one trip."""
    sent: int = 0
    received: int = 0
    connections: int = 0


class LatencyProxy(Server):
    """`url` reaches the same Postgres or single Redis as the given one, with `latency` seconds added to each trip."""

    ready_line = "listening"

    def __init__(self, url: str, latency: float = 0.004) -> None:
        super().__init__()
        parts = urlsplit(url)
        login, at, _ = parts.netloc.rpartition("@")
        self.url = parts._replace(netloc=f"{login}{at}{HOST}:{self.port}").geturl()
        self._target = [str(parts.hostname), str(parts.port or (6379 if "redis" in parts.scheme else 5432))]
        self._latency = latency

    def _prepare(self) -> None:
        (self.directory / "counts").write_bytes(bytes(4 * 8))

    def _command(self) -> list[str | Path]:
        start = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); import {__name__} as p; p.main()"
        return [sys.executable, "-c", start, str(self.port), *self._target, str(self._latency)]

    def _counts(self) -> list[int]:
        return memoryview((self.directory / "counts").read_bytes()).cast("q").tolist()

    @contextmanager
    def counting(self) -> Iterator[Traffic]:
        """The traffic of every client during the block. It is filled in when the block ends."""
        traffic, before = Traffic(), self._counts()
        yield traffic
        traffic.trips, traffic.sent, traffic.received, traffic.connections = (
            now - then for now, then in zip(self._counts(), before, strict=True)
        )


class _Counts:
    """Kept in a mapped file, which the test's process reads."""

    def __init__(self) -> None:
        with open("counts", "r+b") as file:
            self._values = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._lock = threading.Lock()

    def add(self, which: int, amount: int) -> None:
        with self._lock:
            self._values[which] += amount


def _chunks(source: socket.socket) -> Iterator[bytes]:
    with suppress(OSError):
        while chunk := source.recv(1 << 18):
            yield chunk


def _relay(client: socket.socket, server: socket.socket, latency: float, counts: _Counts) -> None:
    """Passes requests on at once, and holds each answer back for the whole latency."""
    answers: SimpleQueue[tuple[float, bytes] | None] = SimpleQueue()
    answered = True

    def forward_requests() -> None:
        nonlocal answered
        with suppress(OSError):
            for chunk in _chunks(client):
                counts.add(_TRIPS, answered)
                answered = False
                counts.add(_SENT, len(chunk))
                server.sendall(chunk)
            server.shutdown(socket.SHUT_RDWR)

    def collect_answers() -> None:
        for chunk in _chunks(server):
            answers.put((time.monotonic() + latency, chunk))
        answers.put(None)

    for task in (forward_requests, collect_answers):
        threading.Thread(target=task, daemon=True).start()
    with client, server, suppress(OSError):
        for due, chunk in iter(answers.get, None):
            time.sleep(max(0, due - time.monotonic()))
            answered = True
            counts.add(_RECEIVED, len(chunk))
            client.sendall(chunk)
        client.shutdown(socket.SHUT_RDWR)


def main() -> None:
    port, target_host, target_port, latency = sys.argv[1:]
    counts = _Counts()
    with socket.create_server((HOST, int(port)), backlog=512) as listener:
        print(LatencyProxy.ready_line, flush=True)
        while True:
            client, _ = listener.accept()
            try:
                server = socket.create_connection((target_host, int(target_port)))
            except OSError:
                client.close()
                continue
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            counts.add(_CONNECTIONS, 1)
            threading.Thread(target=_relay, args=(client, server, float(latency), counts), daemon=True).start()
