"""Finding a tenant and a user, and exporting or erasing their data."""

import json
import re

from starlette.responses import Response

from langchain_memtools.ui.rendering import spelled
from langchain_memtools.ui.visit import Visit

_PAGE = 25


def users(visit: Visit) -> Response:
    search = (visit.typed("q") or "").casefold()

    def matching(ids: list[str]) -> list[str]:
        """An exact match comes first."""
        return sorted((id for id in ids if search in id.casefold()), key=lambda id: id.casefold() != search)

    tenants = visit.store.tenants() if visit.tenant_id is None else []
    found_tenants, found_users = matching(tenants), matching(visit.tenant.users())
    # What is not found here may be a tenant's user, so every tenant is offered, with a link that carries the search.
    carried = None if found_tenants or found_users else visit.typed("q")
    return visit.page(
        "users",
        users=visit.sliced(found_users, _PAGE),
        tenants=visit.sliced(tenants if carried else found_tenants, _PAGE, "tenant_page") if tenants else None,
        carried=carried,
    )


def data(visit: Visit, problem: str | None = None) -> Response:
    if not visit.shared:
        visit.required("user")
    return visit.page("data", 400 if problem else 200, problem=problem)


def export(visit: Visit) -> Response:
    name = re.sub(r"[^\w-]+", "-", visit.scope.user_id or "shared", flags=re.ASCII)[:80]
    headers = {"Content-Disposition": f'attachment; filename="memtools-{name}.json"'}
    return Response(json.dumps(visit.scope.export()), headers=headers, media_type="application/json")


def erase(visit: Visit) -> Response:
    user_id = visit.required("user")
    if visit.form.get("confirm") not in (user_id, spelled(user_id)):
        return data(visit, "That is not this user's id, so nothing was erased.")
    visit.scope.erase(visit.settings.checkpointer)
    return visit.done("erased", "", user=None)
