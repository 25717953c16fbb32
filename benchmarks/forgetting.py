"""Counts what forgetting misses, and what else it hides, in many languages.

python -m benchmarks.forgetting [EMBEDDINGS]     (such as "local"; without it, the store has none)
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from langchain_core.embeddings import Embeddings
from langchain_core.messages import AIMessage, HumanMessage

from langchain_memtools import JobOptions, MemoryStore


class Case(NamedTuple):
    """A memory with no source, and a conversation. A model wrote and labelled them."""

    memory: str
    repeats: list[str]  # the user's messages that say it
    others: list[str]  # and those that say something else, mostly in like words
    reply: list[str]  # to the first message: a sentence that alludes to it, and one that does not


def cases(part: str) -> list[Case]:
    """The rules were tuned on the part "seen". The part "unseen" was only measured."""
    return [Case(*case) for case in json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))[part]]


def faults(embeddings: Embeddings | str | None, some: Iterable[Case]) -> tuple[list[str], list[str]]:
    """The sentences that say the memory and are still recalled, and the others that are not."""
    missed, hidden = [], []
    with MemoryStore(":memory:", embeddings, jobs=JobOptions(thread=False)) as store:
        for number, (memory, repeats, others, reply) in enumerate(some):
            user = store.user(number)
            first, *rest = map(HumanMessage, [*repeats, *others])
            user.session("s").add_messages([first, AIMessage("\n".join(reply)), *rest])
            store.flush()
            user.forget(user.remember(memory).id)
            shown = {
                text
                for text in (*repeats, *others, *reply)
                if any(text in hit.passage for hit in user.recall_messages(text, k=10))
            }
            missed += [text for text in (*repeats, reply[0]) if text in shown]
            hidden += [text for text in (*others, reply[1]) if text not in shown]
    return missed, hidden


def main(embeddings: Embeddings | str | None = None) -> None:
    for part in ("seen", "unseen"):
        some = cases(part)
        missed, hidden = faults(embeddings, some)
        print(f"{part}: missed {len(missed)} of {sum(len(case.repeats) + 1 for case in some)}", missed)
        print(f"{part}: hid {len(hidden)} of {sum(len(case.others) + 1 for case in some)} others", hidden)


if __name__ == "__main__":
    main(*sys.argv[1:])
