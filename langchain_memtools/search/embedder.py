"""Keeps the vectors of a store comparable: all come from one model, which the store records."""

import json
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.errors import Conflict, MemtoolsError
from langchain_memtools.search.calibration import REFERENCE, Scale, cosines, measure
from langchain_memtools.search.embedding_model import EmbeddingModel, as_matrix
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.handle import Storage
from langchain_memtools.storage.settings import EMBEDDING, Values
from langchain_memtools.storage.transaction import Head, Transaction

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings


_SCALE = "scale"
_REMEDY = "Open it with that model, or change models with store.reembed(new_embeddings) or `memtools reembed`."
_UNFINISHED = "A change of embedding model is under way or was cut short. Wait, or run reembed again to finish it."


class Recorded(NamedTuple):
    """The model that a store's vectors come from. No tag means that its memories were saved without vectors."""

    tag: str = ""
    name: str | None = None
    dimensions: int = 0
    spec: str | None = None
    changing: bool = False

    def __str__(self) -> str:
        return f"{self.name or 'an unnamed model'} ({self.dimensions} dimensions)"


class Embedded(NamedTuple):
    tag: str
    vectors: Sequence[Vector | None]

    def stamp(self, transaction: Transaction) -> None:
        """Refuses to put these vectors beside those of another model."""
        if transaction.model not in ("", self.tag):
            raise Conflict(_UNFINISHED)
        transaction.model = self.tag


def check_settled(transaction: Transaction) -> None:
    """Halfway through a user's change of model, a rewritten memory would pass for one that is done."""
    if ":" in transaction.model:
        raise Conflict(_UNFINISHED)


def recorded_in(settings: Values) -> Recorded | None:
    stored = settings.get(EMBEDDING, {}).get(EMBEDDING)
    return Recorded(*stored) if stored else None


def record(transaction: Transaction, recorded: Recorded) -> None:
    transaction.put(spaces.SETTING, EMBEDDING, EMBEDDING, to_json(recorded))
    if recorded.tag and not recorded.changing:
        transaction.enqueue(spaces.REINDEX_JOB, "", transaction.now)  # messages indexed without these vectors


class Embedder:
    def __init__(self, storage: Storage, given: "Embeddings | str | None") -> None:
        self._storage = storage
        self.given = None if given is None else EmbeddingModel(given)
        self._adopted: EmbeddingModel | None = None
        self._agreed: tuple[Recorded, EmbeddingModel] | None = None
        self._scale: tuple[str, Scale] | None = None  # with the tag of the model that it is for
        self._enabled = False

    def switch_to(self, model: EmbeddingModel) -> None:
        self.given, self._agreed = model, None

    def model_for(self, recorded: Recorded | None) -> EmbeddingModel | None:
        """The model to use with what the store records; None to go by keyword. Raises if there is none that fits."""
        if recorded is None:
            return self.given
        if recorded.changing:
            raise Conflict(_UNFINISHED)
        if not recorded.tag:
            if self.given:
                raise Conflict(
                    "This store's memories were saved without embeddings. "
                    "Give them vectors with store.reembed(embeddings) or `memtools reembed`."
                )
            return None
        if self.given:
            if not self.given.fits(recorded.name):
                raise Conflict(f"This store was embedded with {recorded}, not {self.given.name}. {_REMEDY}")
            return self.given
        if not recorded.spec:
            raise Conflict(f"This store was embedded with {recorded}, and no embeddings= was given. {_REMEDY}")
        if self._adopted is None or self._adopted.spec != recorded.spec:
            self._adopted = EmbeddingModel(recorded.spec)
        return self._adopted

    def usable(self) -> bool:
        try:
            model = self.model_for(recorded_in(self._storage.settings()))
            return model is None or model.client is not None
        except (MemtoolsError, ImportError):
            return False

    def active(self) -> bool:
        """Whether the store searches by meaning."""
        return self._agreed is not None or self.model_for(recorded_in(self._storage.settings())) is not None

    def enable_vectors(self) -> None:
        if not self._enabled and (engine := self._storage.main.vectors):
            engine.enable()
        self._enabled = True

    def query(self, text: str, heads: Sequence[Head]) -> Steps[Vector | None]:
        """The vector for a search of those users' records; None if they have no vectors."""
        tags = {head.model for head in heads} - {""}
        agreed = self._agreed
        if agreed is None or tags - {agreed[0].tag}:
            recorded = recorded_in(settings := self._storage.settings())
            model = self.model_for(recorded)
            if scale := settings.get(EMBEDDING, {}).get(_SCALE):  # which a search asks for next
                self._scale = scale[0], Scale(*scale[1])
            if not (recorded and model):
                return None
            if tags - {recorded.tag}:
                raise Conflict(_UNFINISHED)
            agreed = self._agreed = recorded, model
        if not tags:
            return None
        vector = yield from agreed[1].query(text)
        _check_width(agreed[0], len(vector))
        return vector

    def scale(self) -> Steps[Scale]:
        """What similarities mean under the store's model. The first process to ask measures it and records it."""
        if self._scale and self._agreed and self._scale[0] == self._agreed[0].tag:
            return self._scale[1]
        settings = self._storage.settings()
        recorded = recorded_in(settings)
        model = self.model_for(recorded)
        if model is None:
            return REFERENCE
        if recorded is None:
            return (yield from measure(model))  # nothing has been embedded yet, so there is no tag to record it under
        known = (self._scale, settings.get(EMBEDDING, {}).get(_SCALE))
        scale = next((values for tag, values in filter(None, known) if tag == recorded.tag), None)
        if scale is None:
            scale = yield from measure(model)
            if not self._storage.read_only:
                body = to_json([recorded.tag, scale])
                self._storage.transact(spaces.STORE, lambda tx: tx.put(spaces.SETTING, EMBEDDING, _SCALE, body))
        self._scale = recorded.tag, Scale(*scale)
        return self._scale[1]

    def compare(self, left: Sequence[str], right: Sequence[str]) -> Steps[Vector | None]:
        """The similarity of each pair of texts, on the standard scale. None in a store that has no vectors."""
        recorded = recorded_in(self._storage.settings())
        model = self.model_for(recorded)
        if not (model and left and right):
            return None
        vectors = yield from model.documents([*left, *right])
        scale = yield from self.scale()
        similarities: Vector = scale.standard(cosines(vectors[: len(left)], vectors[len(left) :]))
        return similarities

    def documents(
        self, settings: Values, texts: Sequence[str], ready: Sequence[Any] = (), *, lasting: bool = True
    ) -> Steps[Embedded]:
        """Vectors for texts about to be stored. `ready` may hold one for each text, or None.

        `lasting` texts, unlike search entries for messages, are not embedded later if the store gains a model.
        """
        recorded = recorded_in(settings)
        model = self.model_for(recorded)
        if model is None or not texts:
            if recorded is None and lasting and texts:
                recorded = self._claim(Recorded())
                if recorded.tag:
                    return (yield from self.documents(self._storage.settings(), texts, ready))
            return Embedded(recorded.tag if recorded else "", [None] * len(texts))
        self.enable_vectors()
        if any(vector is not None for vector in ready):
            made = iter((yield from model.documents([t for t, v in zip(texts, ready, strict=True) if v is None])))
            vectors = [next(made) if vector is None else as_matrix([vector], 1)[0] for vector in ready]
        else:
            vectors = yield from model.documents(texts)
        widths = {len(vector) for vector in vectors}
        if recorded is None:
            if len(widths) > 1:
                raise Conflict(f"The vectors have different numbers of dimensions: {sorted(widths)}.")
            recorded = self._claim(Recorded(secrets.token_hex(4), model.name, len(vectors[0]), model.spec))
            self.model_for(recorded)
        for width in widths:
            _check_width(recorded, width)
        if recorded.name and model.name and recorded.name != model.name:
            self._rename(recorded, model.name)
        return Embedded(recorded.tag, vectors)

    def _rename(self, recorded: Recorded, name: str) -> None:
        """Records the model's exact name in place of a loose one, so that a later change is noticed."""

        def work(transaction: Transaction) -> None:
            stored = transaction.get(spaces.SETTING, EMBEDDING, EMBEDDING)
            if stored and Recorded(*json.loads(stored.body)) == recorded:
                transaction.put(*stored[:3], to_json(recorded._replace(name=name)))

        self._storage.transact(spaces.STORE, work)

    def _claim(self, mine: Recorded) -> Recorded:
        """Records the model of a new store, unless another process got there first."""

        def work(transaction: Transaction) -> Recorded:
            if first := transaction.get(spaces.SETTING, EMBEDDING, EMBEDDING):
                return Recorded(*json.loads(first.body))
            record(transaction, mine)
            return mine

        return self._storage.transact(spaces.STORE, work)


def _check_width(recorded: Recorded, width: int) -> None:
    if width != recorded.dimensions:
        raise Conflict(f"This store was embedded with {recorded}, but this model gives {width} dimensions. {_REMEDY}")
