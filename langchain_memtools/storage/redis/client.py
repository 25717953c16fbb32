"""The one door to Redis: connections, scripts and error translation."""

import functools
import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, RedisClusterException
from redis.retry import Retry

from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.forks import ForkAware
from langchain_memtools.limits import DEFAULT_TIMEOUT
from langchain_memtools.storage.redis.cluster import ClusterWatch
from langchain_memtools.storage.urls import redacted, without_password

T = TypeVar("T")
_MOST_CONNECTIONS = 10_000  # the server's own default; the driver's fails a call from the 101st thread


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class RedisClient(ForkAware):
    def __init__(self, url: str, timeout: float) -> None:
        super().__init__()
        self.where = redacted(url)
        self._url = url
        self._timeout = timeout
        self._client: Any = None
        self._watch = ClusterWatch()

    def after_fork(self) -> None:
        self._client, self._watch = None, ClusterWatch()  # another thread may have held one of their locks

    def _connect(self) -> Any:
        scheme, _, rest = self._url.partition("://")
        scheme, _, cluster = scheme.lower().partition("+")
        rest = re.sub(r"(?<=[?&])decode_responses=[^&]*", "", rest)  # a program's own URL may ask for text
        kind: Any = redis.RedisCluster if cluster else redis.Redis
        try:
            client = kind.from_url(
                f"{scheme}://{rest}",
                socket_timeout=self._timeout,
                socket_connect_timeout=self._timeout,
                max_connections=_MOST_CONNECTIONS,
                retry=Retry(NoBackoff(), 0),
            )
            if not cluster:
                client.connection_pool.make_connection()  # opens nothing, but refuses an unknown option in the URL
            return client
        except (ValueError, TypeError) as error:
            raise InvalidInput(f"{self.where} is not a valid URL: {without_password(str(error), self._url)}") from None

    def run(self, work: Callable[[Any], T]) -> T:
        try:
            try:
                return self._attempt(work)
            except redis.ConnectionError:
                # Once more on a dead connection; never after a time-out, which would double the wait.
                return self._attempt(work)
        except (redis.RedisError, RedisClusterException, OSError) as error:
            raise Unavailable(f"Redis at {self.where}: {without_password(str(error), self._url)}") from None

    def _attempt(self, work: Callable[[Any], T]) -> T:
        if self._client is None:
            self._client = self._connect()
        if isinstance(self._client, redis.RedisCluster):
            return self._watch.run(self._client, work)
        return work(self._client)

    def script(self, script: Script, keys: Sequence[str], args: Sequence[Any] = ()) -> Any:
        def evaluate(client: Any) -> Any:
            try:
                return client.execute_command("EVALSHA", script.sha, len(keys), *keys, *args)
            except NoScriptError:
                return client.execute_command("EVAL", script.source, len(keys), *keys, *args)

        return self.run(evaluate)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()


@functools.cache
def shared_redis(url: str) -> RedisClient:
    """One pool for each URL, for objects that are made anew for every request."""
    return RedisClient(url, DEFAULT_TIMEOUT)
