"""A server in a child process, with its own folder and loopback port, that a test can stop, kill or freeze."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from testkit.binaries import is_root

HOST = "127.0.0.1"
PATIENCE = 60  # seconds

_handed_out: set[int] = set()


def free_port() -> int:
    """Below the ephemeral range, so that no outgoing connection takes the port while its server is down.

    A port looks free until its server starts, so none is handed out twice, and pytest's workers each have their own.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(10_000 + worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    while True:
        if (port := secrets.choice(ports)) not in _handed_out:
            _handed_out.add(port)
            with socket.socket() as probe, suppress(OSError):
                probe.bind((HOST, port))
                return port


def wait_until(condition: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {patience} s for {what}.")
        time.sleep(0.01)


class Server:
    """Runs inside a `with` block. Its address and data outlive `stop` and `kill`; leaving the block deletes them."""

    ready_line: str
    stop_signal = signal.SIGTERM
    refuses_root = False
    patience = PATIENCE

    def __init__(self) -> None:
        self.port = free_port()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.directory = Path(tempfile.mkdtemp(prefix=f"memtools-{type(self).__name__.lower()}-"))
        try:
            if account := self._account():
                shutil.chown(self.directory, account["user"], account["group"])
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            shutil.rmtree(self.directory)

    def start(self) -> None:
        """Returns once the server accepts connections. Does nothing if it is running."""
        if self._process is not None:
            return
        log = self.directory / "server.log"
        with log.open("wb") as output:
            self._process = process = self._spawn(self._command(), stdout=output)

        def ready() -> bool:
            if process.poll() is not None:
                self._process = None
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()}")
            return self.ready_line in log.read_text()

        wait_until(ready, f"{type(self).__name__} to start", self.patience)

    def stop(self) -> None:
        """Shuts down cleanly, closing every client's connection."""
        if self._process is not None:
            self.resume()
            self._process.send_signal(self.stop_signal)
            self._process.wait(PATIENCE)
            self._process = None

    def kill(self) -> None:
        """Crashes the server: nothing is flushed and no client is told."""
        if self._process is not None:
            self.pause()  # or it could replace a child as we kill it
            _, *children = self._signal_all(signal.SIGKILL)
            self._process.wait(PATIENCE)
            self._process = None
            wait_until(lambda: not any(map(_is_alive, children)), "the server's children to end")

    def restart(self) -> None:
        self.stop()
        self.start()

    def pause(self) -> None:
        """Hangs the server: connections stay open and nothing is answered."""
        self._signal_all(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_all(signal.SIGCONT)

    def _prepare(self) -> None:
        """Fills the server's folder before the first start."""

    def _command(self) -> list[str | Path]:
        raise NotImplementedError

    def _spawn(
        self, command: list[str | Path], stdout: Any, env: dict[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            cwd=self.directory,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            **self._account(),
        )

    def _account(self) -> dict[str, Any]:
        if not (self.refuses_root and is_root()):
            return {}
        nobody = pwd.getpwnam("nobody")
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _signal_all(self, number: signal.Signals) -> list[psutil.Process]:
        if self._process is None or self._process.poll() is not None:
            return []
        # Each Postgres child leads a process group of its own, so they are signalled one by one.
        parent = psutil.Process(self._process.pid)
        family = [parent, *parent.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)
        return family


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
