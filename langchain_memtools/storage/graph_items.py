"""The records of one item of a LangGraph store: the item, and a vector for each text that a query searches."""

import itertools

from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.transaction import Transaction

Place = tuple[str, str]  # an item's collection and id


def vector_records(transaction: Transaction, place: Place) -> list[Record]:
    """They are numbered from 0, and the body of each is the rev of the item that it was made for."""
    collection, id = place
    numbered = (transaction.get(spaces.GRAPH_VECTOR, collection, f"{number}{id}") for number in itertools.count())
    return [record for record in itertools.takewhile(bool, numbered) if record]


def delete_item(transaction: Transaction, place: Place) -> None:
    transaction.delete(spaces.GRAPH_ITEM, *place)
    for record in vector_records(transaction, place):
        transaction.delete(record.space, record.collection, record.id)
