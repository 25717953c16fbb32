"""What memory adds to an agent's turn with one tool call, and the bytes that it stores, against `PostgresSaver`."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.checkpoint.postgres import PostgresSaver

from benchmarks.bench import Bench, settle
from benchmarks.contestants import fill
from benchmarks.data import World
from benchmarks.history import bare_postgres
from benchmarks.report import FLOOR, OURS, Cell, Comparison, Result, Table
from benchmarks.timing import Samples, check, shuffled
from benchmarks.turns import Script, config_for, messages_seen
from langchain_memtools import MemoryMiddleware

PEER, FORGETFUL = "PostgresSaver", "no memory"
PACED, NO_RECALL = f"{OURS}, indexed between turns", f"{OURS}, recall=False"
TARGETS = {10: 2, 100: 8}
_MEGABYTE = 1e6


class Field:
    """The same agent with each kind of memory, each in a database of its own."""

    def __init__(self, bench: Bench, users: int) -> None:
        world = World()
        self.users = [f"user-{n}" for n in range(users)]
        self.script = Script(world)
        self.urls = {name: bench.url() for name in (OURS, PACED, NO_RECALL, PEER, FLOOR)}
        self.stores = {
            name: bench.store(self.urls[name], embeddings=world.embeddings) for name in (OURS, PACED, NO_RECALL)
        }
        saver = bench.enter_context(PostgresSaver.from_conn_string(self.urls[PEER]))
        saver.setup()
        self.agents = {FORGETFUL: self.script.agent(), PEER: self.script.agent(checkpointer=saver)}
        people = [world.memories(user, bench.size(1000, 20)) for user in self.users]
        for name, store in self.stores.items():
            fill(store, people)
            self.agents[name] = self.script.agent(middleware=[MemoryMiddleware(store, recall=name != NO_RECALL)])
        self.bare = bare_postgres(bench, self.urls[FLOOR])
        self._connections = {name: bench.connect(self.urls[name]) for name in (OURS, PEER)}
        self.text_bytes = 0
        self.settle()

    def settle(self) -> None:
        for store in self.stores.values():
            store.flush()
        settle(*self.urls.values())

    def stored_bytes(self) -> dict[str, int]:
        """Tables, their indexes and their compressed large values, once every message has its vector."""
        self.settle()
        sql = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"
        return {name: connection.execute(sql).fetchall()[0][0] for name, connection in self._connections.items()}

    def value_bytes(self) -> dict[str, int]:
        """The values in every row, before compression, with no page overhead and no indexes."""
        sizes = {"text": "octet_length({})", "bytea": "octet_length({})", "jsonb": "octet_length({}::text)"}
        listing = (
            "SELECT table_name, column_name, udt_name FROM information_schema.columns WHERE table_schema = 'public'"
        )
        return {
            name: sum(
                connection.execute(
                    f"SELECT coalesce(sum({sizes.get(kind, 'pg_column_size({})').format(column)}), 0) FROM {table}"
                ).fetchall()[0][0]
                for table, column, kind in connection.execute(listing).fetchall()
            )
            for name, connection in self._connections.items()
        }

    def skip(self, turns: int) -> None:
        """Stores earlier turns without playing them."""
        for user in self.users:
            earlier = [message for _ in range(turns) for message in self.script.messages(self.script.question())]
            for store in self.stores.values():
                store.user(user).session(user).add_messages(earlier)
            self.agents[PEER].update_state(config_for(user), {"messages": earlier}, as_node="model")
            self.bare.save(user, earlier)
        self.settle()

    def play(self, turns: int) -> dict[str, Samples]:
        times = {name: Samples() for name in (*self.agents, FLOOR)}
        for _ in range(turns):
            questions = {user: self.script.question() for user in self.users}
            for name in shuffled(list(self.agents)):
                if name == PACED:
                    self.stores[name].flush()
                for user, question in questions.items():
                    reply = times[name].time(_ask, self.agents[name], user, question)
                    check(reply.text == self.script.answer(question), f"the agent with {name} answers")
            for user, question in questions.items():
                messages = self.script.messages(question)
                times[FLOOR].time(self._bare_turn, user, messages)
                self.text_bytes += len(question) + sum(len(message.text) for message in messages)
        return times

    def _bare_turn(self, user: str, messages: Sequence[BaseMessage]) -> None:
        self.bare.read(user)
        self.bare.save(user, messages)

    def added_ms(self, turns: int, total: int) -> dict[str, float]:
        """Plays the last `turns` of `total`, and gives what each memory adds to the agent that has none."""
        times = self.play(turns)
        for name in (PEER, *self.stores):
            check(min(map(messages_seen, times[name].results)) > 20, f"{name} sends the model earlier turns")
        for name, store in self.stores.items():
            check(len(store.user(self.users[0]).session(self.users[0]).transcript()) == 4 * total, f"{name} saves all")
        alone = times[FORGETFUL].p50
        return {name: one.p50 - (0 if name in (FLOOR, FORGETFUL) else alone) for name, one in times.items()}


def _ask(agent: Runnable, user: str, question: str) -> BaseMessage:
    return agent.invoke({"messages": question}, config_for(user))["messages"][-1]


def _flatness(bench: Bench) -> Comparison:
    """Without the peer, whose turn of over a second leaves nothing of ours in the processor's caches."""
    world = World()
    script, url = Script(world), bench.url()
    store = bench.store(url, embeddings=world.embeddings)
    lengths = {"short": bench.size(100, 12), "long": bench.size(5000, 40)}
    fill(store, [world.memories(user, bench.size(1000, 20)) for user in lengths])
    for user, turns in lengths.items():
        store.user(user).session(user).add_messages(
            [m for _ in range(turns) for m in script.messages(script.question())]
        )
    store.flush()
    settle(url)
    remembering = script.agent(middleware=[MemoryMiddleware(store)])
    agents = {FORGETFUL: script.agent(), **dict.fromkeys(lengths, remembering)}
    times = {name: Samples() for name in agents}
    for _ in range(bench.size(60, 3)):
        for name in shuffled(list(agents)):
            times[name].time(_ask, agents[name], name, script.question())
    short, long = (times[user].p50 - times[FORGETFUL].p50 for user in lengths)
    work = f"Added to agent turn {lengths['long']:,}, with no peer running"
    return Comparison(work, long, f"itself at turn {lengths['short']}", short, 1.5, within=True)


def _stored(bench: Bench) -> list[Comparison]:
    turns, field = bench.size(104, 20), Field(bench, bench.size(4, 1))
    measures = {"on disk": field.stored_bytes, "as values": field.value_bytes}
    before = {how: measure() for how, measure in measures.items()}
    field.play(turns)
    each = len(field.users) * _MEGABYTE
    stored = []
    for how, measure in measures.items():
        grown = {name: (size - before[how][name]) / each for name, size in measure().items()}
        work = f"Stored for {turns} turns, {how}"
        stored.append(Comparison(work, grown[OURS], PEER, grown[PEER], 30, field.text_bytes / each, "MB"))
    return stored


def run(bench: Bench) -> Result:
    added: dict[int, dict[str, float]] = {}
    with bench.case() as case:
        field = Field(case, bench.size(16, 1))
        field.play(7)
        added[10] = field.added_ms(5, 12)
    with bench.case() as case:
        # The turns on both sides of it, over several rounds of background indexing.
        turn, either_side, field = bench.size(100, 16), bench.size(15, 2), Field(case, bench.size(8, 1))
        field.play(turn - either_side - 1)
        added[turn] = field.added_ms(2 * either_side + 1, turn + either_side)
    with bench.case() as case:
        stored = _stored(case)
    for turn, timed in bench.size([(1000, 21), (5000, 9)], [(40, 3)]):
        with bench.case() as case:
            field = Field(case, 1)
            field.skip(turn - 3)
            field.play(2)
            added[turn] = field.added_ms(timed, turn - 1 + timed)

    comparisons = [
        Comparison(f"Added to agent turn {turn:,}, {how}", ms[name], PEER, ms[PEER], target, ms[FLOOR])
        for turn, ms in added.items()
        for name, how, target in ((NO_RECALL, "recall=False", TARGETS.get(turn)), (OURS, "with recall", None))
    ]
    with bench.case() as case:
        comparisons.append(_flatness(case))
    names = [OURS, PACED, NO_RECALL, PEER, FLOOR, FORGETFUL]
    rows: list[list[Cell]] = [[turn, 4 * turn, *(ms[name] for name in names)] for turn, ms in added.items()]
    note = (
        "The last column is the whole turn of an agent with no memory, which the others add to. By default our turn "
        "also searches the user's 1,000 memories and their indexed messages, which `PostgresSaver` does not. Turns "
        'follow at once, while the background thread indexes; "indexed between turns" is a user who pauses, so that '
        "every turn finds new messages in the index."
    )
    return Result(
        [*comparisons, *stored],
        [Table("What memory adds to a turn (p50 ms)", ["Turn", "Messages", *names], rows, note)],
    )
