"""setup, reembed, encrypt, erase, jobs and worker."""

import dataclasses
import signal
import threading
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from langchain_memtools.cli import output, stores
from langchain_memtools.cli.options import FAILED, Common
from langchain_memtools.errors import InvalidInput


def setup(
    common: Common,
    sql: Annotated[bool, Option("--sql", help="Only print the SQL, for a Postgres administrator.")] = False,
) -> None:
    """Create a store, or print the SQL that does."""
    keywords_only = common.embeddings == stores.KEYWORDS_ONLY
    if sql:
        from langchain_memtools.storage.sql.migrations import postgres_setup_sql

        statements = postgres_setup_sql(common.schema, vectors=not keywords_only)
        output.show_result(common.json, {"sql": statements}, statements.rstrip())
        return
    from langchain_memtools.search.embedder import recorded_in
    from langchain_memtools.steps import run
    from langchain_memtools.store.internals import runtime_of

    with stores.for_adding(common) as store:
        runtime = runtime_of(store)
        if common.embeddings is None and (known := recorded_in(runtime.settings())) and not known.spec:
            runtime.open()  # its model was given as an object, which only that program can check
        else:
            store.setup()
        if keywords_only and recorded_in(runtime.settings()) is None:
            run(runtime.embedder.documents(runtime.settings(), ["A first text makes the store record its choice."]))
        recorded = recorded_in(runtime.settings())
    model = recorded if recorded and recorded.tag else None
    described = {"url": store.url, "embeddings": model and (model.spec or model.name), "dimensions": model and model[2]}
    output.show_result(common.json, described, f"{store.url} is ready. It searches with {model or 'keywords only'}.")


def _adding_up(progress: Callable[[int, int | None], None]) -> Callable[[int], None]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        progress(done := done + count, None)

    return advance


def reembed(
    common: Common,
    model: Annotated[
        str | None, Argument(help="The new model, such as local or openai:text-embedding-3-small.")
    ] = None,
) -> None:
    """Change the store's embedding model in place. If cut short, run it again."""
    model = model or common.embeddings
    if model in (None, stores.KEYWORDS_ONLY):
        raise InvalidInput("Name the new model, as in `memtools reembed local`.")
    assert model is not None
    with stores.for_changing(common, embeddings=None) as store, output.progress_bar("Embedding") as progress:
        count = store.reembed(model, _adding_up(progress))
        store.flush()  # messages follow as jobs
    output.show_result(common.json, {"embeddings": model, "memories": count}, f"Embedded {count:,} with {model}.")


def encrypt(common: Common) -> None:
    """Encrypt a store in place, or finish a change of keys. If cut short, run it again."""
    from langchain_memtools.store.internals import runtime_of

    if stores.encryption_keys() is None:
        raise InvalidInput("Set MEMTOOLS_ENCRYPTION_KEY to the key, or to several, newest first, joined by commas.")
    with stores.for_changing(common) as store, output.progress_bar("Encrypting") as progress:
        runtime_of(store).may_encrypt = True
        count = store.encrypt(_adding_up(progress))
    output.show_result(common.json, {"rewritten": count}, f"All is under the first key. Values rewritten: {count:,}.")


def erase(
    common: Common,
    user_id: Annotated[str | None, Argument(metavar="[USER]", help="The user, if not given by --user.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete everything of one user, in group conversations too, or of a whole tenant."""
    if user_id is not None:
        if common.shared or common.user not in (None, user_id):
            raise InvalidInput("The argument and the options name different users.")
        common = dataclasses.replace(common, user=user_id)
    if common.tenant is None:
        stores.check_owner(common)
    with stores.for_changing(common) as store:
        whole = common.user is None and not common.shared
        scope = store.tenant(str(common.tenant)) if whole else stores.scope_of(store, common)
        what = "everything" if whole else "the shared knowledge" if common.shared else f"everything of {common.user!r}"
        what += "" if common.tenant is None else f" in the tenant {common.tenant!r}"
        if not yes:
            typer.confirm(output.one_line(f"Erase {what} from {store.url}?"), abort=True, err=True)
        counts = scope.erase()
    output.show_result(common.json, counts, f"Erased: {output.counted(counts)}.")


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    RETRYING = "retrying"
    FAILED = "failed"


def jobs(
    common: Common,
    status: Annotated[Status | None, Option(help="Only these.")] = None,
    retry: Annotated[bool, Option("--retry", help="Queue the failed jobs again.")] = False,
) -> None:
    """List unfinished background jobs, or retry failed ones."""
    if retry:
        with stores.for_changing(common) as store:
            count = store.jobs.retry(common.user, tenant_id=common.tenant)
        output.show_result(common.json, {"retried": count}, f"Queued again: {count}.")
        return
    with stores.for_reading(common) as store:
        found = [
            job for job in store.jobs.list(user_id=common.user, tenant_id=common.tenant) if status in (None, job.status)
        ]
    if common.json:
        output.show_json([dataclasses.asdict(job) for job in found])
    else:
        headings = ["Kind", "Tenant", "User", "Subject", "Status", "Attempts", "Due", "Error"]
        rows = [
            (job.kind, job.tenant_id, job.user_id, job.subject, job.status, job.attempts, job.due_at, job.error)
            for job in found
        ]
        output.show_table(headings, rows, "No jobs are waiting.")


def worker(
    common: Common,
    model: Annotated[
        str | None,
        Option("--model", "-m", envvar="MEMTOOLS_MODEL", metavar="MODEL", help="For extraction and summary views."),
    ] = None,
    instructions: Annotated[str | None, Option(metavar="TEXT", help="Added to the extractor's prompt.")] = None,
    once: Annotated[bool, Option("--once", help="Run what is queued now, then stop.")] = False,
) -> None:
    """Run background jobs until stopped. Any number of workers can run at once."""
    from langchain_memtools.storage.urls import kind_of

    # On a server, a worker may well start before the program has made the tables.
    open_store = stores.for_changing if kind_of(stores.url_of(common)) == "sqlite" else stores.opened
    with open_store(common, model=model, extraction_instructions=instructions) as store:
        if once:
            with output.progress_bar("Running jobs"):
                store.flush()
            left = store.jobs.list()
            failed = sum(job.status in ("failed", "retrying") for job in left)  # flush leaves a job its later attempts
            counts = {"failed": failed, "waiting": len(left) - failed}
            hint = " Jobs that wait need --model or --embeddings." if counts["waiting"] else ""
            output.show_result(common.json, counts, f"Done. Left in the queue: {output.counted(counts)}.{hint}")
            raise typer.Exit(FAILED if failed else 0)
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        lacking = "" if model else " With no --model, extraction and views are left to other workers."
        output.say(f"Running the jobs of {store.url}.{lacking}")
        store.jobs.work(stop)
