"""Summary views: their definitions, and the results of a user or of a tenant."""

from starlette.responses import Response

from langchain_memtools import View, ViewResult
from langchain_memtools.ui.visit import Visit

_ARGUMENTS = {"session": "session_id", "collection": "collection", "kind": "kind"}


def _result(visit: Visit, view: View) -> ViewResult | None:
    """None if it belongs on another page, or its group is yet to be chosen."""
    if view.across_users != (visit.user_id is None):
        return None
    group = {_ARGUMENTS[name]: visit.typed(f"by_{name}") for name in view.group_by if name != "user"}
    # With no conversation named, the group is that of the memories which have none.
    if group and (visit.get("view") != view.name or None in (group.get("collection", ""), group.get("kind", ""))):
        return None
    return visit.store.views.result(view.name, visit.user_id, tenant_id=visit.tenant_id, **group)


def listing(visit: Visit) -> Response:
    views = [view for view in visit.store.views.list() if visit.user_id is None or not view.across_users]
    # A job's error says why, and is the only sign of a failure in a group that has not been chosen.
    errors = {
        job.subject: job.error
        for job in visit.store.jobs.list(user_id=visit.user_id, tenant_id=visit.tenant_id)
        if job.kind == "view" and (job.tenant_id, job.user_id) == (visit.tenant_id, visit.user_id)
    }
    return visit.page("views", views=[(view, _result(visit, view), errors.get(view.name)) for view in views])


def refresh(visit: Visit) -> Response:
    """It is only queued: the program that has the chat model writes it."""
    visit.store.views.refresh(visit.required("view"), visit.user_id, tenant_id=visit.tenant_id, wait=False)
    group = {f"by_{name}": visit.get(f"by_{name}") for name in _ARGUMENTS}
    return visit.done("queued", "views", view=visit.get("view"), **group)
