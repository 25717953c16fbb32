"""A turn or a job must cost the same among many, whatever the planner believes about the tables."""

import psycopg
import pytest

from langchain_memtools import JobOptions, MemoryStore, Window
from langchain_memtools.storage.contract import JobRow
from langchain_memtools.store.internals import runtime_of

_TOUCHED = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'memtools_messages'"


@pytest.mark.parametrize("analysed_while_small", [False, True])
def test_a_read_touches_only_the_rows_that_it_returns(postgres_url, analysed_while_small):
    with MemoryStore(postgres_url, jobs=JobOptions(thread=False)) as store:
        chat, sessions = store.user("ann").session("s"), runtime_of(store).sessions
        chat.add_messages(["first"])
        if analysed_while_small:
            with psycopg.connect(postgres_url, autocommit=True) as connection:
                connection.execute("ANALYZE")

        def read():
            return chat.context(Window(turns=3)), sessions.pick("ann", [("s", 1), ("s", 2)])

        for _ in range(10):  # enough for Postgres to settle on one plan
            read()
        chat.add_messages([f"message {number}" for number in range(5000)])

        def touched(link):
            sessions._db, (before,) = link, link.rows(_TOUCHED)[0]
            read()
            return link.rows(_TOUCHED)[0][0] - before

        assert 0 < runtime_of(store).main.connection._db.transaction(touched) < 50


def test_taking_a_job_reads_only_that_job_though_the_queue_was_analysed_while_empty(postgres_url):
    with MemoryStore(postgres_url, jobs=JobOptions(thread=False)) as store:
        store.setup()
        backend = runtime_of(store).main
        with psycopg.connect(postgres_url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
            backend.queue.swap(JobRow("0", "index", "s", 0, 1, ""), None)
            connection.execute("INSERT INTO memtools_jobs SELECT n, 'index', 's', 0 FROM generate_series(1, 2000) n")

        def touched(link):
            backend.queue._db, counting = link, _TOUCHED.replace("messages", "jobs")
            (before,) = link.rows(counting)[0]
            assert backend.queue.swap(JobRow("1000", "index", "s", 0, 1, ""), None)
            return link.rows(counting)[0][0] - before

        assert backend.connection._db.transaction(touched) == 1
