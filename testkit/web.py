"""Web servers on loopback: one that records its requests, and one for any ASGI app."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import uvicorn

from langchain_memtools.http_server import listen
from testkit.process import HOST, wait_until


@contextmanager
def recording_server(status: int = 200) -> Iterator[SimpleNamespace]:
    """Has `url`, `requests`, and `pages` to fill with a content type and a body for each path.

    The query's `status` and `to` set the reply's status and Location.
    """
    requests, pages = [], {}

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            seen = {"path": url.path, "query": query, "query_text": url.query, "headers": self.headers, "body": body}
            requests.append(SimpleNamespace(**seen))
            content_type, page = pages.get(url.path, ("text/plain", f"{self.command} done"))
            self.send_response(int(query.get("status", status)))
            self.send_header("Location", query.get("to", "/"))
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(page.encode())

        do_GET = do_POST = do_CONNECT = answer

        def log_message(self, *_: Any) -> None:
            """Requests are recorded, not printed."""

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield SimpleNamespace(url=f"http://{HOST}:{server.server_port}", requests=requests, pages=pages)
        finally:
            server.shutdown()


@contextmanager
def serving(app: Any, port: int = 0) -> Iterator[str]:
    """Serves an ASGI app in a thread, and gives its URL."""
    runner = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
    with listen(HOST, port) as listener:
        thread = threading.Thread(target=runner.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: runner.started or not thread.is_alive(), "the app to start")
            yield f"http://{HOST}:{listener.getsockname()[1]}"
        finally:
            runner.should_exit = True
            thread.join()
