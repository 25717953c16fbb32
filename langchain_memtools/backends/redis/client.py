"""The one door to Redis: connections, scripts and error translation."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, RedisClusterException
from redis.retry import Retry

from langchain_memtools.backends.urls import redacted, without_password
from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.limits import DEFAULT_TIMEOUT

T = TypeVar("T")


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class RedisClient:
    def __init__(self, url: str, timeout: float) -> None:
        self.where = redacted(url)
        self._url = url
        self._timeout = timeout
        self._client: Any = None

    def _connect(self) -> Any:
        scheme, _, rest = self._url.partition("://")
        scheme, _, cluster = scheme.lower().partition("+")
        client: Any = redis.RedisCluster if cluster else redis.Redis
        try:
            return client.from_url(
                f"{scheme}://{rest}",
                socket_timeout=self._timeout,
                socket_connect_timeout=self._timeout,
                # Once more on a dead connection; never after a time-out, which would double the wait.
                retry=Retry(NoBackoff(), 2 if cluster else 1, (redis.ConnectionError,)),
            )
        except (ValueError, TypeError) as error:
            raise InvalidInput(f"{self.where} is not a valid URL: {without_password(str(error), self._url)}") from None

    def run(self, work: Callable[[Any], T]) -> T:
        try:
            if self._client is None:
                self._client = self._connect()
            return work(self._client)
        except (redis.RedisError, RedisClusterException, OSError) as error:
            raise Unavailable(f"Redis at {self.where}: {without_password(str(error), self._url)}") from None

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
