"""Finds the server programs: on the PATH, or in a conda-forge environment that is installed on first use."""

import os
import shutil
import stat
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

# Set to a major version, such as 16, to fetch and test that Postgres in place of the usual one.
VERSION = os.environ.get("MEMTOOLS_TEST_POSTGRES_VERSION", "")


class ServerMissing(RuntimeError):
    """A server cannot be run on this machine. The message says how to get it."""


def is_root() -> bool:
    return os.geteuid() == 0


@cache
def postgres_directory(version: str = VERSION) -> Path:
    """The folder of `postgres` and `initdb`, in an installation that has pgvector."""
    if not version and (found := shutil.which("postgres")):
        directory = Path(found).resolve().parent
        if _has_pgvector(directory) and (not is_root() or _open_to_all(directory)):
            return directory
    return _installed(f"Postgres {version or '15 or later'} with pgvector", "MEMTOOLS_TEST_POSTGRES_URL", version)


@cache
def redis_server() -> Path:
    return Path(shutil.which("redis-server") or _installed("redis-server", "MEMTOOLS_TEST_REDIS_URL") / "redis-server")


def pgbouncer() -> Path:
    if found := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin"):
        return Path(found)
    raise ServerMissing("pgbouncer is not on the PATH. Install it, for example with `apt-get install pgbouncer`.")


def chromium() -> Path:
    if found := shutil.which("chromium") or shutil.which("google-chrome"):
        return Path(found)
    raise ServerMissing("Chromium is not on the PATH. Install it, for example with `apt-get install chromium`.")


def _has_pgvector(directory: Path) -> bool:
    if not (directory / "pg_config").exists():
        return False
    shared = subprocess.check_output([directory / "pg_config", "--sharedir"], text=True).strip()
    return Path(shared, "extension", "vector.control").exists()


def _open_to_all(directory: Path) -> bool:
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in (directory, *directory.parents))


def _environment(version: str) -> Path:
    if is_root():  # Postgres then runs as `nobody`, who cannot enter root's home
        return Path(tempfile.gettempdir(), f"memtools-servers{version}-0")
    return Path.home() / ".cache" / f"memtools-servers{version}"


def _installed(wanted: str, variable: str, version: str = VERSION) -> Path:
    environment = _environment(version)
    programs = environment / "bin"
    environment.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{environment}.lock"):
        if environment.exists() and environment.lstat().st_uid != os.geteuid():
            raise ServerMissing(f"{environment} belongs to another user, so its programs are not run.")
        if _has_pgvector(programs) and (programs / "redis-server").exists():
            return programs
        micromamba = shutil.which("micromamba")
        if micromamba is None:
            raise ServerMissing(
                f"{wanted} is not on the PATH. Install it, or install micromamba so that the tests can fetch it. "
                f"Tests that need no server of their own can also use {variable} (see compose.yaml)."
            )
        shutil.rmtree(environment, ignore_errors=True)  # what an interrupted installation left
        packages = (f"postgresql={version}" if version else "postgresql", "pgvector", "redis-server")
        command = [micromamba, "create", "-y", "-p", environment, "--override-channels", "-c", "conda-forge", *packages]
        result = subprocess.run(command, capture_output=True, text=True, umask=0o022)
        if result.returncode:
            raise ServerMissing(f"micromamba could not install {wanted}:\n{result.stderr[-2000:]}")
        return programs


if __name__ == "__main__":
    try:
        print(postgres_directory() / "postgres", redis_server(), pgbouncer(), chromium(), sep="\n")
    except ServerMissing as missing:
        raise SystemExit(str(missing)) from None
