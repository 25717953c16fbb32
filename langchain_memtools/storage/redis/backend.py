"""Puts the Redis back end together."""

from langchain_memtools.storage.contract import Backend
from langchain_memtools.storage.redis.client import RedisClient
from langchain_memtools.storage.redis.migrations import migrate
from langchain_memtools.storage.redis.queue import RedisQueue
from langchain_memtools.storage.redis.records import RedisRecords
from langchain_memtools.storage.redis.rewriter import RedisRewriter
from langchain_memtools.storage.redis.sessions import RedisSessions


class RedisConnection:
    def __init__(self, client: RedisClient, read_only: bool) -> None:
        self._client = client
        self._read_only = read_only

    def ready(self) -> None:
        migrate(self._client, self._read_only)

    def purge(self) -> None:
        pass

    def close(self) -> None:
        self._client.close()


def open_redis(url: str, read_only: bool, timeout: float) -> Backend:
    client = RedisClient(url, timeout)
    connection = RedisConnection(client, read_only)
    records, sessions = RedisRecords(client, timeout), RedisSessions(client)
    return Backend(connection, records, sessions, RedisQueue(client), RedisRewriter(client))
