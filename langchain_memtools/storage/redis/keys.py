"""Key names.

All of a user's keys carry one hash tag, so a script can change them together on a cluster. Users share a fixed set
of tags, each with a job queue of its own: a job is stored with its write, and workers know every place to look.
"""

import functools
import zlib
from urllib.parse import quote, unquote

from langchain_memtools.storage.redis.client import RedisClient

SHARDS = 32
FORMAT_KEY = "memtools:format"


def shard_prefix(shard: int) -> str:
    return f"memtools:{{{shard}}}:"


def shard_of(user: str) -> str:
    return shard_prefix(zlib.crc32(user.encode()) % SHARDS)


@functools.lru_cache(maxsize=4096)
def user_prefix(user: str) -> str:
    return f"{shard_of(user)}user:{quote(user, safe='')}:"


def keys_like(client: RedisClient, pattern: str) -> list[str]:
    return client.run(lambda redis: [key.decode() for key in redis.scan_iter(match=pattern, count=1000)])


def users_with(client: RedisClient, suffix: str) -> list[str]:
    """The users who have a key of that name."""
    found = (key.split(":") for key in keys_like(client, f"memtools:*:user:*:{suffix}"))
    return list({unquote(parts[3]) for parts in found if len(parts) == 5})  # a scan may give a key twice
