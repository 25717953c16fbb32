"""The job queues. Each shard has a hash of versions, a hash of states, and a sorted set of due times for each kind."""

import json
import sys
from collections.abc import Sequence

from langchain_memtools.storage.contract import JobRequest, JobRow
from langchain_memtools.storage.redis.client import RedisClient, Script
from langchain_memtools.storage.redis.keys import SHARDS, shard_of, shard_prefix

# For the scripts that queue jobs with their write. `packed` is what `packed_jobs` returns.
ENQUEUE = """
local function enqueue(packed)
  for _, job in ipairs(cjson.decode(packed)) do
    redis.call('HINCRBY', job[1] .. 'jobs', job[3], 1)
    redis.call('ZADD', job[1] .. 'due:' .. job[2], 'LT', job[4], job[3])
  end
end
"""
_ROW = """
local function row(name, due)
  return {name, due, redis.call('HGET', KEYS[1], name), redis.call('HGET', KEYS[1] .. ':states', name) or ''}
end
"""
_DUE = Script(
    _ROW
    + """
local found = {}
if redis.call('EXISTS', KEYS[1]) == 0 then return found end
for k = 2, #KEYS do
  local due = redis.call('ZRANGE', KEYS[k], '-inf', ARGV[1], 'BYSCORE', 'LIMIT', 0, ARGV[2], 'WITHSCORES')
  for i = 1, #due, 2 do
    if string.sub(due[i], 1, #ARGV[3]) == ARGV[3] then found[#found + 1] = row(due[i], due[i + 1]) end
  end
end
return found
"""
)
_GET = Script(
    _ROW
    + """
local due = redis.call('ZRANK', KEYS[2], ARGV[1])
if due then return row(ARGV[1], redis.call('ZRANGE', KEYS[2], due, due, 'WITHSCORES')[2]) end
return {}
"""
)
_SWAP = Script(
    _ROW
    + """
local name, states = ARGV[1], KEYS[1] .. ':states'
local stored = row(name, 0)
if stored[3] ~= ARGV[2] or stored[4] ~= ARGV[3] then return 0 end
if ARGV[4] then
  redis.call('ZADD', KEYS[2], ARGV[4], name)
  redis.call('HSET', KEYS[1], name, ARGV[5])
  redis.call('HSET', states, name, ARGV[6])
else
  redis.call('ZREM', KEYS[2], name)
  redis.call('HDEL', KEYS[1], name)
  redis.call('HDEL', states, name)
end
return 1
"""
)
_CLEAR = Script("""
for _, name in ipairs(ARGV) do
  for k = 2, #KEYS do redis.call('ZREM', KEYS[k], name) end
  redis.call('HDEL', KEYS[1], name)
  redis.call('HDEL', KEYS[1] .. ':states', name)
end
""")
_CLEARED_AT_ONCE = 1000


def _name(user: str, kind: str, key: str) -> str:
    return f"{user}\0{kind}\0{key}"


def packed_jobs(user: str, jobs: Sequence[JobRequest]) -> str:
    shard = shard_of(user)
    return json.dumps([(shard, job.kind, _name(user, job.kind, job.key), repr(job.due_at)) for job in jobs])


def _keys(shard: str, kinds: Sequence[str]) -> list[str]:
    return [f"{shard}jobs", *(f"{shard}due:{kind}" for kind in kinds)]


def _job(row: list[bytes]) -> JobRow:
    user, kind, key = row[0].decode().split("\0")
    return JobRow(user, kind, key, float(row[1]), int(row[2]), row[3].decode())


class RedisQueue:
    def __init__(self, client: RedisClient) -> None:
        self._client = client

    def due(self, kinds: Sequence[str], by: float, limit: int, user: str | None = None) -> list[JobRow]:
        if user is None:
            shards, args = [shard_prefix(shard) for shard in range(SHARDS)], (by, limit, "")
        else:
            shards, args = [shard_of(user)], (by, -1, f"{user}\0")
        found = self._client.script_on_each(_DUE, [_keys(shard, kinds) for shard in shards], args)
        jobs = [_job(row) for rows in found for row in rows]
        return sorted(jobs, key=lambda job: job.due_at)[:limit]

    def get(self, user: str, kind: str, key: str) -> JobRow | None:
        row = self._client.script(_GET, _keys(shard_of(user), [kind]), [_name(user, kind, key)])
        return _job(row) if row else None

    def clear(self, user: str, kinds: Sequence[str]) -> int:
        names = [_name(*job[:3]) for job in self.due(kinds, sys.float_info.max, sys.maxsize, user)]
        for start in range(0, len(names), _CLEARED_AT_ONCE):
            self._client.script(_CLEAR, _keys(shard_of(user), kinds), names[start : start + _CLEARED_AT_ONCE])
        return len(names)

    def swap(self, old: JobRow, new: JobRow | None) -> bool:
        args = (_name(*old[:3]), old.version, old.state, *(new[3:] if new else ()))
        return bool(self._client.script(_SWAP, _keys(shard_of(old.user), [old.kind]), args))
