"""Entries kept in a vector store, which knows nothing of users and may not take the ids that a model picks.

Both go in metadata. A row that names a user is reached by that user alone. A row that names none, as those that were
there before usually do, belongs to the store. What a user writes always names that user, even over such a row.
A run reaches only the rows that name its tenant or, if it has none, that name none.
"""

import logging

from langchain_memtools.checks import checked_id, checked_text, to_key
from langchain_memtools.errors import Conflict, InvalidInput, NotFound, ReadOnly
from langchain_memtools.filters import plain_json
from langchain_memtools.memories.claims import wording
from langchain_memtools.memories.fields import new_id
from langchain_memtools.memories.forgetting import check_deletions
from langchain_memtools.memories.similar import Threshold
from langchain_memtools.memories.writing import Outcome
from langchain_memtools.search.calibration import Scale
from langchain_memtools.search.similarity import Metric
from langchain_memtools.steps import Steps
from langchain_memtools.storage.foreign.vector_table import Row, Traits
from langchain_memtools.storage.scope_keys import scope_key
from langchain_memtools.tools.entries import Entry, Json
from langchain_memtools.tools.settings import CollectionSettings
from langchain_memtools.tools.vector_rows import Marks, Scored, VectorRows, has_marks, mark_of

logger = logging.getLogger(__name__)

_ID = "memtools_id"  # on a row whose id could not be its key
_COLLECTION = "memtools_collection"  # where the store has no collections of its own
_LIKELY_REPEATS = 3


class VectorEntries:
    def __init__(
        self,
        rows: VectorRows,
        settings: CollectionSettings,
        tenant: str | None,
        user: str | None,
        metric: Metric | None,
    ) -> None:
        self._rows = rows
        self._settings = settings
        self._tenant = to_key(tenant) if tenant and settings.tenant_key else None
        self._user = user and scope_key(None if self._tenant else tenant, user)
        self._unowned = settings.unowned_rows or ("read" if user else "edit")
        self._metric = metric

    def scale(self) -> Steps[Scale]:
        return self._rows.scale()

    def remember(self, text: str, id: str | None, metadata: Json | None) -> Steps[tuple[Entry, Outcome]]:
        yield from self._check_writer()
        if id is None:
            for row, _ in (yield from self._search(text, _LIKELY_REPEATS, None, None, changing=False)):
                if wording(row.text) == wording(text) and (not metadata or metadata == self._tags(row.metadata)):
                    return self._entry(row), "known"
            id = new_id(self._settings.collection)
        traits = yield from self._rows.traits()
        own_key = self._key(traits, self._user, checked_id(id, "id"))
        untried = [id, own_key] if traits.takes_key(id) else [own_key]
        while True:
            rows = yield from self._with_id(id, traits)
            if old := self._choose(rows, self._marks(traits, changing=True)):
                return (yield from self._replace(old, text, metadata)), "updated"
            untried = [key for key in untried if all(row.key != key for row in rows)]
            if not untried:
                raise Conflict(f"Nothing was stored: the id {id!r} is not available. Use another.")
            key = untried.pop(0)
            marks = {_ID: None if key == id else id, _COLLECTION: self._settings.collection}
            if traits.has_collections:
                del marks[_COLLECTION]
            row = self._written(key, text, metadata or {}, marks if traits.takes_any_metadata else {})
            if stored := (yield from self._rows.put(row, new=True)):
                return self._entry(stored), "stored"

    def update_similar(
        self, concept: str, text: str, metadata: Json | None, threshold: Threshold
    ) -> Steps[tuple[Entry | None, str | None]]:
        yield from self._check_writer()
        found = yield from self._search(concept, 1, None, None, changing=True)
        if not found:
            return None, None
        row, similarity = found[0]
        if not threshold.admits(concept, row.text, similarity):
            return self._found(found[0]), None
        entry = yield from self._replace(row, text, metadata)
        return {**entry, "score": similarity, "similarity": similarity}, row.text

    def recall(self, query: str, k: int, filter: Json | None, min_similarity: float | None) -> Steps[list[Entry]]:
        return [*map(self._found, (yield from self._search(query, k, filter, min_similarity, changing=False)))]

    def get(self, id: str) -> Steps[Entry]:
        return self._entry((yield from self._get(id, changing=False)))

    def forget(self, id: str) -> Steps[Entry]:
        yield from self._check_writer()
        row = yield from self._get(id, changing=True)
        yield from self._rows.delete([row.key])
        return self._entry(row)

    def forget_similar(self, concept: str, threshold: Threshold, dry_run: bool, limit: int) -> Steps[list[Entry]]:
        if not dry_run:
            yield from self._check_writer()
        close = yield from self._search(concept, None, None, threshold.value, changing=True)
        found = [(row, similarity) for row, similarity in close if threshold.admits(concept, row.text, similarity)]
        if found and not dry_run:
            check_deletions(len(found), limit)
            yield from self._rows.delete([row.key for row, _ in found])
        return [*map(self._found, found)]

    def _check_writer(self) -> Steps[None]:
        """A run that has no user changes what everyone reads. That is allowed only while the store has no users."""
        settings = self._settings
        if self._user or settings.shared or not settings.user_key:
            return
        if self._unowned != "edit" or (yield from self._rows.any_row_has(settings.user_key)):
            raise InvalidInput("This run has no user, so it cannot change this memory. Go on without it.")
        logger.warning(
            "A run with no user_id is changing rows of %r that every user can read. "
            "If that is meant, give the tools shared=True and writable=True.",
            settings.collection,
        )

    def _marks(self, traits: Traits, changing: bool) -> Marks:
        settings = self._settings
        marks: dict[str, list[str | None]] = {}
        if not traits.has_collections:
            marks[_COLLECTION] = [settings.collection, None]
        if settings.tenant_key:
            marks[settings.tenant_key] = [self._tenant]
        if settings.user_key:
            marks[settings.user_key] = [self._user] if self._user else []
            if settings.shared or self._unowned in (("edit",) if changing else ("edit", "read")):
                marks[settings.user_key].append(None)
        return marks

    def _search(
        self, query: str, k: int | None, filter: Json | None, min_similarity: float | None, changing: bool
    ) -> Steps[list[Scored]]:
        marks = self._marks((yield from self._rows.traits()), changing)
        return (yield from self._rows.search(query, k, filter, min_similarity, marks, self._metric))

    def _key(self, traits: Traits, user: str | None, id: str) -> str:
        return traits.key_from(*filter(None, [self._tenant]), self._settings.collection, user, id)

    def _with_id(self, id: str, traits: Traits) -> Steps[list[Row]]:
        keys = {id, *(self._key(traits, user, id) for user in (self._user, None))}
        return (yield from self._rows.find([*keys]))

    def _choose(self, rows: list[Row], marks: Marks) -> Row | None:
        """The user's own row comes before one that belongs to the store."""
        user_key = self._settings.user_key
        reachable = (row for row in rows if has_marks(row, marks))
        return max(reachable, key=lambda row: bool(user_key and mark_of(row, user_key)), default=None)

    def _get(self, id: str, changing: bool) -> Steps[Row]:
        traits = yield from self._rows.traits()
        rows = yield from self._with_id(id, traits)
        if row := self._choose(rows, self._marks(traits, changing)):
            return row
        if self._choose(rows, self._marks(traits, changing=False)):
            raise ReadOnly(f"The entry {id!r} is shared with other users and cannot be changed.")
        raise NotFound(f"No entry has the id {id!r} in {self._settings.collection!r}.")

    def _replace(self, old: Row, text: str, metadata: Json | None) -> Steps[Entry]:
        marks = {key: old.metadata.get(key) for key in (_ID, _COLLECTION)}
        row = self._written(old.key, text, old.metadata if metadata is None else metadata, marks)
        if stored := (yield from self._rows.put(row, new=False)):
            return self._entry(stored)
        raise Conflict("Nothing was stored: the entry was deleted meanwhile. Try again.")

    def _written(self, key: str, text: str, metadata: Json, marks: Json) -> Row:
        for name, mark in ((self._settings.user_key, self._user), (self._settings.tenant_key, self._tenant)):
            marks = {**marks, name: mark} if name else marks
        tags = self._tags(plain_json(metadata, "metadata"))
        return Row(key, checked_text(text, "content"), tags | {name: mark for name, mark in marks.items() if mark})

    def _tags(self, metadata: Json) -> Json:
        """The metadata without the keys that only the program may set."""
        reserved = _ID, _COLLECTION, self._settings.user_key, self._settings.tenant_key
        return {key: value for key, value in metadata.items() if key not in reserved}

    def _entry(self, row: Row) -> Entry:
        return {
            "id": mark_of(row, _ID) or row.key,
            "key": row.key,
            "text": row.text,
            "collection": self._settings.collection,
            "metadata": plain_json(self._tags(row.metadata), "metadata"),
            "created_at": row.created_at,
            "updated_at": row.updated_at,
        }

    def _found(self, scored: Scored) -> Entry:
        return {**self._entry(scored[0]), "score": scored[1], "similarity": scored[1]}
