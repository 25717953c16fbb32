"""Shows a turn's recall to the run's callbacks, as a retriever run."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables.config import (
    ensure_config,
    get_async_callback_manager_for_config,
    get_callback_manager_for_config,
)

from langchain_memtools.steps import Steps, call
from langchain_memtools.turns.notes import RecallContext

_NAME = "memtools_recall"


def as_retriever_run(query: str, recall: Steps[RecallContext]) -> Steps[RecallContext]:
    config = ensure_config()
    manager = get_callback_manager_for_config(config)
    if not manager.handlers:  # in an async run, telling nobody would still cost two trips to the event loop
        return (yield from recall)
    astart = get_async_callback_manager_for_config(config).on_retriever_start
    # The run's own methods are sync or async as the manager that started it is.
    run: Any = yield from call(manager.on_retriever_start, astart, None, query, name=_NAME)
    try:
        recalled = yield from recall
    except Exception as error:
        yield from call(run.on_retriever_error, run.on_retriever_error, error)
        raise
    documents = [
        Document(
            item["passage"], id=item["id"], metadata={name: value for name, value in item.items() if name != "passage"}
        )
        for item in recalled.items
    ]
    yield from call(run.on_retriever_end, run.on_retriever_end, documents)
    return recalled
