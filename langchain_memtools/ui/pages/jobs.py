"""The background jobs of a user, a tenant or the whole store."""

from collections import Counter

from starlette.responses import Response

from langchain_memtools.ui.visit import Visit

_PAGE = 50
_STATUSES = ("failed", "retrying", "running", "queued")


def listing(visit: Visit) -> Response:
    jobs = visit.store.jobs.list(user_id=visit.user_id, tenant_id=visit.tenant_id)
    counts = Counter(job.status for job in jobs)
    shown = [
        job for status in _STATUSES if visit.get("status") in (None, status) for job in jobs if job.status == status
    ]
    return visit.page("jobs", jobs=visit.sliced(shown, _PAGE), counts=counts, statuses=_STATUSES)


def retry(visit: Visit) -> Response:
    visit.store.jobs.retry(visit.user_id, tenant_id=visit.tenant_id)
    return visit.done("queued", "jobs")
