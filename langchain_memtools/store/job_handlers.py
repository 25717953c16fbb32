"""Which code runs each kind of job."""

from collections.abc import Callable
from functools import partial

from langchain_memtools.conversations.indexing import index_session, index_sessions, reindex_all, tidy_session
from langchain_memtools.conversations.writing import expire_session
from langchain_memtools.jobs.worker import Handler
from langchain_memtools.memories.branches import follow_branch
from langchain_memtools.memories.extraction.job import extract
from langchain_memtools.memories.forgetting import sweep_expired
from langchain_memtools.memories.views.building import run_view_job
from langchain_memtools.memories.views.upkeep import scrub
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.large import build_vector_index
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.store.term_refresh import adopt_our_terms, refresh_terms
from langchain_memtools.store.upgrade import upgrade


def _tidy(runtime: Runtime, user: str, session: str) -> Steps[None]:
    yield from tidy_session(runtime, user, session)
    yield from follow_branch(runtime, user, session)


def encrypt(runtime: Runtime, progress: Callable[[int], None] | None = None) -> int:
    return runtime.encrypt([*handlers(runtime)], progress)


def _encrypt(runtime: Runtime, user: str, key: str) -> Steps[None]:
    encrypt(runtime)
    return done(None)


def handlers(runtime: Runtime) -> dict[str, Handler]:
    has_model, can_embed = runtime.options.model is not None, runtime.embedder.usable
    can_extract = has_model or runtime.options.extractor is not None
    return {
        spaces.UPGRADE_JOB: Handler(partial(upgrade, runtime)),
        spaces.ENCRYPT_JOB: Handler(partial(_encrypt, runtime)),
        spaces.INDEX_JOB: Handler(
            partial(index_session, runtime), can_embed, run_many=partial(index_sessions, runtime)
        ),
        spaces.REINDEX_JOB: Handler(partial(reindex_all, runtime)),
        spaces.TERMS_JOB: Handler(partial(refresh_terms, runtime), partial(adopt_our_terms, runtime)),
        spaces.TIDY_JOB: Handler(partial(_tidy, runtime)),
        spaces.EXTRACT_JOB: Handler(partial(extract, runtime), lambda: can_extract and can_embed()),
        spaces.VIEW_JOB: Handler(partial(run_view_job, runtime), lambda: has_model),
        spaces.SCRUB_JOB: Handler(partial(scrub, runtime)),
        spaces.VECTOR_INDEX_JOB: Handler(partial(build_vector_index, runtime)),
        spaces.EXPIRE_SESSION_JOB: Handler(partial(expire_session, runtime), timer=True),
        spaces.EXPIRE_RECORDS_JOB: Handler(partial(sweep_expired, runtime), timer=True),
    }
