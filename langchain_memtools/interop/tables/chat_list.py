"""One conversation in n8n's Redis Chat Memory: a list under the bare session id, newest first."""

import math

from langchain_memtools.storage.redis.client import Script, shared_redis

# The key may be another program's. Unlike MULTI, a script stops at the wrong type, before it sets an expiry.
_APPEND = Script(
    """
    for i = 2, #ARGV do redis.call('LPUSH', KEYS[1], ARGV[i]) end
    if ARGV[1] ~= '0' then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
    """
)


class ChatList:
    def __init__(self, url: str, session_id: str, ttl_seconds: float) -> None:
        self._redis = shared_redis(url)
        self._key = session_id
        self._ttl_ms = math.ceil(ttl_seconds * 1000)

    def read(self, count: int | None) -> list[bytes]:
        """The newest `count` rows, or all, oldest first."""
        last = -1 if count is None else count - 1
        rows: list[bytes] = self._redis.run(lambda client: client.lrange(self._key, 0, last))
        return rows[::-1]

    def append(self, rows: list[str]) -> None:
        self._redis.script(_APPEND, [self._key], [self._ttl_ms, *rows])

    def clear(self) -> None:
        # DEL would also remove a key that is not a list, and so not a conversation.
        self._redis.run(lambda client: client.ltrim(self._key, 1, 0))
