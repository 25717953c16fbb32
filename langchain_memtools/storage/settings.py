"""What every process of a store must agree on: the embedding model, and the definitions of summary views."""

import json
from typing import Any

from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Records
from langchain_memtools.storage.encryption.keys import is_encrypted, missing_key
from langchain_memtools.storage.transaction import walk

EMBEDDING = "embedding"
VIEWS = "views"

Values = dict[str, dict[str, Any]]


class SettingsCache:
    def __init__(self) -> None:
        self._cached: tuple[str | None, Values] = (None, {})

    def read(self, records: Records) -> Values:
        """The current settings by group and name, for the price of one small read while they are unchanged."""
        head = records.head(spaces.STORE)
        seen, values = self._cached
        if head != seen:
            values = {}
            for record in walk(records, spaces.STORE, spaces.SETTING):
                if is_encrypted(record.body):  # since this process opened the store
                    raise missing_key()
                values.setdefault(record.collection, {})[record.id] = json.loads(record.body)
            self._cached = head, values
        return values
