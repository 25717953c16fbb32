"""Changes the stored form of records and messages, and nothing else about them."""

from collections.abc import Sequence

from langchain_memtools.storage.contract import MessageRow, Record
from langchain_memtools.storage.redis import records, session_scripts, sessions
from langchain_memtools.storage.redis.client import RedisClient, Script
from langchain_memtools.storage.redis.keys import user_prefix

# A stored record starts with its rev, in 8 bytes.
_REWRITE_RECORDS = Script("""
for i = 1, #ARGV, 3 do
  local stored = redis.call('HGET', KEYS[1], ARGV[i])
  if stored and string.sub(stored, 9) == ARGV[i + 1] then
    redis.call('HSET', KEYS[1], ARGV[i], string.sub(stored, 1, 8) .. ARGV[i + 2])
  end
end
""")


class RedisRewriter:
    def __init__(self, client: RedisClient) -> None:
        self._client = client

    def spaces(self, user: str) -> list[str]:
        prefix = user_prefix(user)
        keys = self._client.run(lambda redis: redis.smembers(f"{prefix}spaces"))
        return [key.decode().removeprefix(f"{prefix}revs:") for key in keys]

    def rewrite_records(self, user: str, changes: Sequence[tuple[Record, Record]]) -> None:
        parts = [(records.name_of(old), records.packed(old), records.packed(new)) for old, new in changes]
        self._client.script(
            _REWRITE_RECORDS, [f"{user_prefix(user)}records"], [part for some in parts for part in some]
        )

    def rewrite_messages(self, user: str, session: str, changes: Sequence[tuple[MessageRow, str]]) -> None:
        args = [part for row, body in changes for part in (row.seq, row.body, body)]
        sessions.RedisSessions(self._client).script(session_scripts.REWRITE, user, session, *args)

    def compact(self) -> None:
        """Redis's files are the server's to rewrite."""
