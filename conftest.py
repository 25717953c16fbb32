"""Fixtures for every test. A shared server starts when the first test needs it, once in each test process."""

import os
import re
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from testkit import servers
from testkit.binaries import ServerMissing

ROOT = Path(__file__).resolve().parent
BACKENDS = ["sqlite", "postgres", "redis"]


def pytest_configure(config):
    # A developer's own settings must not send a test to a hosted service.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    if [Path(argument).resolve() for argument in config.args] == [ROOT / "tests"]:
        config.pluginmanager.register(QuickRun(config))


class QuickRun:
    """`pytest tests` also runs the part of the store's contract suite that needs no server."""

    SUITE = ROOT / "integration_tests" / "contract"

    def __init__(self, config):
        config.args.append(str(self.SUITE))

    def pytest_collection_modifyitems(self, items):
        def needs_a_server(item):
            return re.search("postgres|pgbouncer|redis", " ".join([item.name.partition("[")[2], *item.fixturenames]))

        items[:] = [item for item in items if not (item.path.is_relative_to(self.SUITE) and needs_a_server(item))]


@contextmanager
def required(open_server):
    """Enters `open_server()`. If this machine cannot, the test is skipped; in CI it fails."""
    with ExitStack() as stack:
        try:
            server = stack.enter_context(open_server())
        except ServerMissing as missing:
            give_up = pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip
            give_up(str(missing))
        yield server


@pytest.fixture(scope="session")
def require():
    """`required`, for the fixtures of other files."""
    return required


@pytest.fixture(scope="session")
def postgres_server_url():
    with required(servers.postgres_server) as url:
        yield url


@pytest.fixture(scope="session")
def redis_server_url():
    with required(servers.redis_server) as url:
        yield url


@pytest.fixture(scope="session")
def pgbouncer(postgres_server_url):
    with required(lambda: servers.PgBouncer(postgres_server_url)) as server:
        yield server


@pytest.fixture(scope="session")
def redis_cluster():
    with required(servers.RedisCluster) as cluster:
        yield cluster


@pytest.fixture
def sqlite_url(tmp_path):
    """A file that does not exist yet."""
    return f"sqlite:///{tmp_path / 'memtools.db'}"


@pytest.fixture
def postgres_url(postgres_server_url):
    """A new database, where pgvector is available but not yet created."""
    with servers.fresh_postgres_database(postgres_server_url) as url:
        yield url


@pytest.fixture
def redis_url(redis_server_url):
    """An empty numbered database."""
    with required(lambda: servers.empty_redis_database(redis_server_url)) as url:
        yield url


@pytest.fixture
def pgbouncer_url(pgbouncer, postgres_url):
    """The database of `postgres_url`, through PgBouncer in transaction mode."""
    return pgbouncer.url_for(postgres_url)


@pytest.fixture
def redis_cluster_url(redis_cluster):
    """An empty three-node cluster."""
    redis_cluster.flush()
    return redis_cluster.url


@pytest.fixture(params=BACKENDS)
def url(request):
    """An empty store on each back end."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(params=[*BACKENDS, "pgbouncer", "redis_cluster"])
def any_url(request):
    """As `url`, and also through PgBouncer and on Redis Cluster."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def own_postgres():
    """A server for this test alone to stop, kill, pause and restart."""
    with required(servers.Postgres) as server:
        yield server


@pytest.fixture
def own_redis():
    """A server for this test alone, which keeps every acknowledged write through a restart or a kill."""
    with required(lambda: servers.Redis(durable=True)) as server:
        yield server


@pytest.fixture
def start_server():
    """`start_server(kind)` runs a server of any other kind until the test ends."""
    with ExitStack() as stack:
        yield lambda kind: stack.enter_context(required(kind))


@pytest.fixture
def openai_server(monkeypatch):
    """A strict OpenAI on loopback. "openai:..." model strings reach it, and tiktoken downloads nothing."""
    from testkit.providers import BYTE_TOKENS, OpenAIServer  # the providers' clients take seconds to import

    for loader in ("tiktoken.get_encoding", "tiktoken.encoding_for_model"):
        monkeypatch.setattr(loader, lambda name: BYTE_TOKENS)
    with OpenAIServer() as server, patch.dict(os.environ, server.environment):
        yield server


@pytest.fixture
def anthropic_server():
    """A strict Anthropic on loopback. "anthropic:..." model strings reach it."""
    from testkit.providers import AnthropicServer

    with AnthropicServer() as server, patch.dict(os.environ, server.environment):
        yield server
