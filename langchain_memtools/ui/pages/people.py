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
    return visit.page(
        "users",
        users=visit.sliced(matching(visit.tenant.users()), _PAGE),
        tenants=visit.sliced(matching(tenants), _PAGE, "tenant_page") if tenants else None,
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
