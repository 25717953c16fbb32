"""Reading the last 20 messages and saving a turn, against langchain-postgres and langchain-community's Redis."""

import json
import uuid
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import redis
from langchain_community.chat_message_histories import RedisChatMessageHistory
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, message_to_dict, messages_from_dict
from langchain_postgres import PostgresChatMessageHistory

from benchmarks.bench import Bench, settle
from benchmarks.data import World
from benchmarks.report import FLOOR, OURS, Comparison, Result
from benchmarks.timing import check, race
from langchain_memtools import MemoryStore, Window

LAST = 20
PEERS = {"Postgres": "langchain-postgres", "Redis": "langchain-community"}
TARGETS = {200: 2, 2000: 20}
FLAT = 1.5  # what "costs the same" allows for


class History(NamedTuple):
    """Each function takes the conversation's id first."""

    read: Callable[[str], list[BaseMessage]]
    save: Callable[[str, Sequence[BaseMessage]], object]


def chatter(world: World, count: int) -> list[BaseMessage]:
    return [(AIMessage if place % 2 else HumanMessage)(text) for place, text in enumerate(world.texts(count))]


def _ours(store: MemoryStore) -> History:
    user, window = store.user("ann"), Window(messages=LAST)
    return History(lambda id: user.session(id).context(window), lambda id, new: user.session(id).add_messages(new))


def _peer(history: Callable[[str], BaseChatMessageHistory]) -> History:
    kept = cache(history)  # so that no call pays for making a client
    return History(lambda id: kept(id).messages[-LAST:], lambda id, new: kept(id).add_messages(new))


def _dumped(messages: Sequence[BaseMessage]) -> list[str]:
    return [json.dumps(message_to_dict(message)) for message in messages]


def _loaded(bodies: Sequence[str | bytes]) -> list[BaseMessage]:
    return messages_from_dict([json.loads(body) for body in bodies])


def bare_postgres(bench: Bench, url: str) -> History:
    connection = bench.connect(url)
    connection.execute("CREATE TABLE bare (session text, seq bigserial, body text, PRIMARY KEY (session, seq))")
    newest = f"SELECT body FROM bare WHERE session = %s ORDER BY seq DESC LIMIT {LAST}"
    insert = "INSERT INTO bare (session, body) SELECT %s, unnest(%b::text[])"
    return History(
        lambda id: _loaded([body for (body,) in connection.execute(newest, [id]).fetchall()][::-1]),
        lambda id, new: connection.execute(insert, [id, _dumped(new)]),
    )


def _rivals(bench: Bench, backend: str, url: str) -> dict[str, History]:
    if backend == "Redis":
        client = bench.enter_context(redis.Redis.from_url(url))
        bare = History(
            lambda id: _loaded(client.lrange(id, -LAST, -1)), lambda id, new: client.rpush(id, *_dumped(new))
        )
        return {PEERS[backend]: _peer(partial(RedisChatMessageHistory, url=url)), FLOOR: bare}
    connection = bench.connect(url)
    PostgresChatMessageHistory.create_tables(connection, "peer")
    peer = _peer(partial(PostgresChatMessageHistory, "peer", sync_connection=connection))
    return {PEERS[backend]: peer, FLOOR: bare_postgres(bench, url)}


def run(bench: Bench) -> Result:
    comparisons = []
    for backend in PEERS:
        with bench.case() as case:
            comparisons += _compare(case, backend)
    return Result(comparisons)


def _compare(bench: Bench, backend: str) -> list[Comparison]:
    world, url = World(), bench.url(backend)
    store = bench.store(url)
    histories = {OURS: _ours(store), **_rivals(bench, backend, url)}
    longest, samples = bench.size(50_000, 400), bench.size(100, 4)

    def start(length: int, names: Sequence[str]) -> list[str]:
        """The conversation for each sample. There are enough that none grows by more than a tenth."""
        ids = [str(uuid.uuid4()) for _ in range(max(1, 20 * samples // length))]
        for id in ids:
            messages = chatter(world, length)
            for name in names:
                histories[name].save(id, messages)
                histories[name].read(id)
        return (ids * samples)[:samples]

    def p50s(conversations: dict[tuple[str, int], list[str]]) -> dict[tuple[str, int], float]:
        store.flush()
        if backend == "Postgres":
            settle(url)
        turns = [chatter(world, 2) for _ in range(samples)]

        def take_turn(history: History, ids: list[str], sample: int) -> list[BaseMessage]:
            recent = history.read(ids[sample])
            history.save(ids[sample], turns[sample])
            return recent

        times = race(
            {key: partial(take_turn, histories[key[0]], ids) for key, ids in conversations.items()}, range(samples)
        )
        for (name, length), ids in conversations.items():
            check(all(len(recent) == LAST for recent in times[name, length].results), f"{name} reads {LAST} messages")
            check(histories[name].read(ids[-1])[-2:] == turns[-1], f"{name} saved the turn")
        return {key: one.p50 for key, one in times.items()}

    peer, comparisons = PEERS[backend], []
    work = f"Read {LAST} and save a turn, {backend}, {{:,}} messages".format
    for length in (LAST, *bench.size(TARGETS, [200])):
        ids = start(length, list(histories))
        times = p50s({(name, length): ids for name in histories})
        ours, floor = times[OURS, length], times[FLOOR, length]
        comparisons.append(Comparison(work(length), ours, peer, times[peer, length], TARGETS.get(length), floor))
        if length == LAST:
            comparisons.append(Comparison(work(length), ours, "the floor", floor, 2, floor, within=True))
    times = p50s(
        {(name, length): start(length, [name]) for name, length in ((OURS, 200), (OURS, longest), (FLOOR, longest))}
    )
    ours, floor = times[OURS, longest], times[FLOOR, longest]
    return [*comparisons, Comparison(work(longest), ours, "itself at 200", times[OURS, 200], FLAT, floor, within=True)]
