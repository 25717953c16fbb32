"""Puts the Redis back end together."""

from langchain_memtools.storage.contract import FORMAT_VERSION, Backend
from langchain_memtools.storage.format import check_format
from langchain_memtools.storage.redis.client import RedisClient
from langchain_memtools.storage.redis.keys import FORMAT_KEY
from langchain_memtools.storage.redis.queue import RedisQueue
from langchain_memtools.storage.redis.records import RedisRecords
from langchain_memtools.storage.redis.sessions import RedisSessions


class RedisConnection:
    def __init__(self, client: RedisClient, read_only: bool) -> None:
        self._client = client
        self._read_only = read_only

    def ready(self) -> None:
        stored = self._client.run(lambda redis: redis.get(FORMAT_KEY))
        if stored is not None:
            check_format(int(stored), self._client.where)
        elif not self._read_only:
            self._client.run(lambda redis: redis.set(FORMAT_KEY, FORMAT_VERSION, nx=True))

    def close(self) -> None:
        self._client.close()


def open_redis(url: str, read_only: bool, timeout: float) -> Backend:
    client = RedisClient(url, timeout)
    connection = RedisConnection(client, read_only)
    return Backend(connection, RedisRecords(client, timeout), RedisSessions(client), RedisQueue(client))
