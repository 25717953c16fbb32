"""What a provider bills for input, with a prompt cache. It counts tokens, so the machine does not matter."""

import gzip
import json
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.bench import Bench
from benchmarks.data import World
from benchmarks.report import OURS, Cell, Result, Table, verdict
from benchmarks.timing import WrongResult
from langchain_memtools import JobOptions, Window, create_memory_agent
from testkit.models import calls

CACHED_PRICE = 0.1
CONTEXT = 200_000
PEER, SUMMARISING, SLIDING = "checkpointer", "SummarizationMiddleware", f"{OURS}, Window()"
CONTESTANTS = (OURS, PEER, SUMMARISING, SLIDING)
Exchange = tuple[str, str]


@dataclass
class Meter:
    """A token costs a tenth in a prefix of whole messages that an earlier request had. Tools come first."""

    billed: float = 0
    _seen: set[int] = field(default_factory=set)

    def bill(self, messages: Sequence[BaseMessage], tools: object) -> None:
        prefix = 0
        for message in [SystemMessage(json.dumps(tools)), *messages] if tools else messages:
            prefix = hash((prefix, message.type, repr(message.content), repr(getattr(message, "tool_calls", None))))
            self.billed += count_tokens_approximately([message]) * (CACHED_PRICE if prefix in self._seen else 1)
            self._seen.add(prefix)


class MeteredModel(BaseChatModel):
    meter: Any
    reply: Callable[[], AIMessage]

    @property
    def _llm_type(self) -> str:
        return "metered"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(one) for one in tools])

    def _generate(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any):
        self.meter.bill(messages, options.get("tools"))
        return ChatResult(generations=[ChatGeneration(message=self.reply())])


def billed_turns(
    bench: Bench, contestant: str, questions: Sequence[str], replies: Iterator[AIMessage], tools: Sequence[Any] = ()
) -> list[float]:
    """The tokens billed for each turn."""
    meter, store = Meter(), bench.store(":memory:", jobs=JobOptions(thread=False))
    model = MeteredModel(meter=meter, reply=lambda: next(replies), profile={"max_input_tokens": CONTEXT})
    if contestant in (OURS, SLIDING):
        strategy = Window() if contestant == SLIDING else None
        agent = create_memory_agent(model, tools, store=store, max_iterations=100, strategy=strategy)
    else:
        summaries = (AIMessage(f"Summary {number}. " + "word " * 400) for number in range(10_000))
        summariser = MeteredModel(meter=meter, reply=lambda: next(summaries))
        summarising = [SummarizationMiddleware(summariser, trigger=("tokens", 24_000))] * (contestant == SUMMARISING)
        agent = create_agent(model, tools, middleware=summarising, checkpointer=InMemorySaver())
    billed = []
    for question in questions:
        before = meter.billed
        agent.invoke({"messages": question}, {"configurable": {"user_id": "ann", "thread_id": "chat"}})
        store.flush()  # a person takes longer to type than the index takes to catch up
        billed.append(meter.billed - before)
    if next(replies, None) is not None:
        raise WrongResult(f"{contestant} did not make every call.")
    return billed


def _conversations(bench: Bench, turns: int) -> list[list[Exchange]]:
    """Those of the file that are long enough. Without a file, a generated one with turns as long as BEAM's."""
    if bench.conversations is None:
        world = World(8)
        return [[(_text(world, 100), _text(world, 1000)) for _ in range(turns)]]
    listed = json.loads(gzip.decompress(bench.conversations.read_bytes()))
    said = [[turn["text"] for turn in conversation["turns"]] for conversation in listed]
    return [list(zip(texts[: 2 * turns : 2], texts[1::2], strict=False)) for texts in said if len(texts) >= 2 * turns]


def _text(world: World, tokens: int) -> str:
    return " ".join(world.texts(tokens // 4))[: 4 * tokens]


def _chat(bench: Bench, contestant: str, exchanges: Sequence[Exchange]) -> list[float]:
    questions, answers = zip(*exchanges, strict=True)
    return billed_turns(bench, contestant, questions, map(AIMessage, answers))


def _long_turn(bench: Bench, contestant: str, count: int) -> float:
    world = World(8)

    @tool
    def read(page: int) -> str:
        """Reads a page."""
        return _text(world, 2000)

    replies = iter([*(calls("read", page=page) for page in range(count)), AIMessage("Done.")])
    return billed_turns(bench, contestant, ["Read the report."], replies, [read])[0]


def _row(work: str, billed: dict[str, list[float]], least: float) -> list[Cell]:
    """`billed` has a figure for each conversation, and `least` is the target for the peer's cost over ours."""
    means = {name: statistics.mean(figures) for name, figures in billed.items()}
    ratio = means[PEER] / means[OURS]
    lowest = min(theirs / ours for theirs, ours in zip(billed[PEER], billed[OURS], strict=True))
    return [work, *(round(means[name]) for name in CONTESTANTS), ratio, lowest, least, verdict(ratio >= least)]


def run(bench: Bench) -> Result:
    turns, last, count = bench.size((100, 20, 40), (12, 4, 4))
    conversations = _conversations(bench, turns)
    chats = {name: [_chat(bench, name, one) for one in conversations] for name in CONTESTANTS}
    totals = {name: [sum(one) for one in billed] for name, billed in chats.items()}
    late = {name: [statistics.mean(one[-last:]) for one in billed] for name, billed in chats.items()}
    long_turn = {name: [_long_turn(bench, name, count)] for name in CONTESTANTS}
    rows = [
        _row(f"{turns} turns", totals, 1.25),
        _row(f"A call among the last {last}", late, 2.0),
        _row(f"One turn of {count} calls with results of 2,000 tokens", long_turn, 1 / 1.05),
    ]
    source = f"The mean of {len(conversations)} conversations" if bench.conversations else "A generated conversation"
    columns = ["Work", *CONTESTANTS, f"{PEER} / {OURS}", "Lowest", "Target", ""]

    joined = [exchange for one in conversations * 3 for exchange in one][: 3 * turns]
    billed = _chat(bench, OURS, joined)
    ends = range(turns, len(billed) + 1, turns)
    growth: list[list[Cell]] = [[end, round(statistics.mean(billed[end - last : end]))] for end in ends]
    return Result(
        tables=[
            Table("Billed input tokens", columns, rows, f"{source}."),
            Table("Billed input tokens as one conversation grows", ["Turns", f"A call among the last {last}"], growth),
        ]
    )
