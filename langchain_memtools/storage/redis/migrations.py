"""Migrations on Redis. Each is a piece of Lua, run in one script with the write that records it.

To add one, append to `MIGRATIONS`; a released migration is never edited. A script reaches only the shard of the
store's own keys, so users' keys are rewritten by the upgrade job. Until it has run they are read as they are, which
also lets a read-only store read a format that it may not upgrade.
"""

from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import FORMAT_VERSION, JobRequest
from langchain_memtools.storage.format import check_format
from langchain_memtools.storage.redis.client import RedisClient, Script
from langchain_memtools.storage.redis.keys import FORMAT_KEY, shard_of
from langchain_memtools.storage.redis.queue import ENQUEUE, packed_jobs

_QUEUE_UPGRADE = "enqueue(upgrade_job)"  # `upgrade_job` is an empty list of jobs in a new store

MIGRATIONS = [
    "",  # format 1 needed nothing made
    _QUEUE_UPGRADE,
]

_RECORD_KEY = f"{shard_of(spaces.STORE)}migrations"  # the number of the last migration that has run
_RUN = """
local number, upgrade_job = tonumber(ARGV[1]), ARGV[2]
if tonumber(redis.call('GET', KEYS[1]) or 0) >= number then return end
{}
redis.call('SET', KEYS[1], number)
"""
_RAISE_FORMAT = Script("""
if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[1]) end
""")


def migrate(client: RedisClient, read_only: bool) -> None:
    stored = client.run(lambda redis: redis.get(FORMAT_KEY))
    if stored is not None:
        check_format(stored.decode(errors="replace"), client.where)
    if read_only:
        return
    # The format's key is in another cluster slot than the record, so it is written apart. An existing store is marked
    # first, to keep earlier releases out. A new one is marked last, so that it is still new if this is cut short.
    if stored is not None and int(stored) < FORMAT_VERSION:
        client.script(_RAISE_FORMAT, [FORMAT_KEY], [FORMAT_VERSION])
    upgrade_job = packed_jobs(spaces.STORE, [] if stored is None else [JobRequest(spaces.UPGRADE_JOB, "", 0.0)])
    done = int(client.run(lambda redis: redis.get(_RECORD_KEY)) or 0)
    for number, lua in enumerate(MIGRATIONS[done:], done + 1):
        client.script(Script(ENQUEUE + _RUN.format(lua)), [_RECORD_KEY], [number, upgrade_job])
    if stored is None:
        client.script(_RAISE_FORMAT, [FORMAT_KEY], [FORMAT_VERSION])
