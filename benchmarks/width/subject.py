"""A filled store to try features on. Its seed, dimensions and text lengths are not those of the other sections."""

import asyncio
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import BaseMessage

from benchmarks.bench import Bench
from benchmarks.data import World
from benchmarks.turns import Script
from langchain_memtools import Memory, MemoryStore, Scope

USER = "ann"
"""Also the id of her conversation."""
VIEW, SUMMARY = "profile", "She likes tea."


class Feature(NamedTuple):
    name: str
    call: Callable[[Any], Any]
    """What is timed. It is given what `prepare` made."""
    worked: Callable[[Any], object] = bool
    prepare: Callable[[], Any] = lambda: None
    touches_all: bool = False


class Subject:
    def __init__(self, bench: Bench, backend: str, size: int) -> None:
        self.bench, self.backend, self.size = bench, backend, size
        self.world = World(256, seed=1)
        self.script = Script(self.world)
        self.model = FakeListChatModel(responses=[SUMMARY])
        # Not `Runner.run`, which spends longer on the repr of a large result than the call takes.
        self.wait_for = bench.enter_context(asyncio.Runner()).get_loop().run_until_complete
        self.url = bench.url(backend)
        self.store = bench.store(self.url, embeddings=self.world.embeddings, model=self.model)
        self.user = self.filled(self.store.user(USER))
        self.chat = self.user.session(USER)
        self.store.views.create(VIEW, "Describe the user.", refresh="manual")
        self.store.views.refresh(VIEW, USER)

    def text(self) -> str:
        return self.world.texts(1, 35)[0]

    def query(self) -> str:
        return self.world.texts(1, 12)[0]

    def items(self) -> list[dict[str, Any]]:
        return [
            {"text": text, "metadata": {"year": 2000 + n % 20}, "topics": [f"topic-{n % 7}"]}
            for n, text in enumerate(self.world.texts(self.size, 35))
        ]

    def turn(self) -> list[BaseMessage]:
        return self.script.messages(self.script.question())

    def messages(self) -> list[BaseMessage]:
        return [message for _ in range(self.size // 4) for message in self.turn()]

    def memory(self) -> Memory:
        """A new one, with a vector that no other has."""
        text = self.text()
        self.world.embeddings.teach([text], self.world.vectors(1))
        return self.user.remember(text, source="handbook")

    def stranger(self) -> Scope:
        return self.store.user(uuid.uuid4().hex)

    def filled(self, scope: Scope, store: MemoryStore | None = None) -> Scope:
        """`store` is the scope's, if that is not the subject's own."""
        scope.remember_many(self.items())
        scope.session(USER).add_messages(self.messages())
        (store or self.store).flush()
        return scope
