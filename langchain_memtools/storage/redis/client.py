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
# ElastiCache Serverless takes under 4,000 arguments in a request. More than this many are sent in bundles.
_MOST_ARGUMENTS = 1000
_UNPACK = """
local ARGV = ARGV
if ARGV[1] == '\\0packed' then
  local bundles = ARGV
  ARGV = {}
  for i = 2, #bundles do
    local at = 1
    while at <= #bundles[i] do ARGV[#ARGV + 1], at = struct.unpack('<I4c0', bundles[i], at) end
  end
end
"""


class Script:
    def __init__(self, source: str) -> None:
        self.source = _UNPACK + source
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


def _packed(args: Sequence[Any]) -> Sequence[Any]:
    if len(args) <= _MOST_ARGUMENTS:
        return args
    encoded = (arg if isinstance(arg, bytes) else str(arg).encode() for arg in args)
    sized = [len(arg).to_bytes(4, "little") + arg for arg in encoded]
    return [b"\0packed", *(b"".join(sized[at : at + _MOST_ARGUMENTS]) for at in range(0, len(sized), _MOST_ARGUMENTS))]


class RedisClient(ForkAware):
    def __init__(self, url: str, timeout: float) -> None:
        super().__init__()
        self.where = redacted(url)
        self._url = url
        self._timeout = timeout
        self._is_cluster = "+cluster" in url.partition("://")[0].lower()
        self._client: Any = None
        self._watch = ClusterWatch()

    def after_fork(self) -> None:
        self._client, self._watch = None, ClusterWatch()  # another thread may have held one of their locks

    def _connect(self) -> Any:
        scheme, _, rest = self._url.partition("://")
        scheme = scheme.lower().removesuffix("+cluster")
        rest = re.sub(r"(?<=[?&])decode_responses=[^&]*", "", rest)  # a program's own URL may ask for text
        kind: Any = redis.RedisCluster if self._is_cluster else redis.Redis
        try:
            client = kind.from_url(
                f"{scheme}://{rest}",
                socket_timeout=self._timeout,
                socket_connect_timeout=self._timeout,
                max_connections=_MOST_CONNECTIONS,
                retry=Retry(NoBackoff(), 0),
            )
            if not self._is_cluster:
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
        if self._is_cluster:
            return self._watch.run(self._client, work)
        return work(self._client)

    def script(self, script: Script, keys: Sequence[str], args: Sequence[Any] = ()) -> Any:
        args = _packed(args)

        def evaluate(client: Any) -> Any:
            try:
                return client.execute_command("EVALSHA", script.sha, len(keys), *keys, *args)
            except NoScriptError:
                return client.execute_command("EVAL", script.source, len(keys), *keys, *args)

        return self.run(evaluate)

    def script_on_each(self, script: Script, keys_of_each: Sequence[Sequence[str]], args: Sequence[Any]) -> list[Any]:
        """Runs a script once for each list of keys; on a single server, in one round trip."""

        def evaluate(client: Any) -> Any:
            pipeline = client.pipeline(transaction=False).script_load(script.source)
            for keys in keys_of_each:
                pipeline.evalsha(script.sha, len(keys), *keys, *args)
            return pipeline.execute()[1:]

        if self._is_cluster or len(keys_of_each) == 1:
            return [self.script(script, keys, args) for keys in keys_of_each]
        return list(self.run(evaluate))

    def close(self) -> None:
        if self._client is not None:
            self._client.close()


@functools.cache
def shared_redis(url: str) -> RedisClient:
    """One pool for each URL, for objects that are made anew for every request."""
    return RedisClient(url, DEFAULT_TIMEOUT)
