"""ui: the inspector, on loopback."""

from typing import Annotated

from typer import Option

from langchain_memtools import http_server
from langchain_memtools.cli import output, stores
from langchain_memtools.cli.options import Common

_HOST = "127.0.0.1"


def ui(
    common: Common,
    edit: Annotated[bool, Option("--edit", help="Allow editing, forgetting, erasing and retrying.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="The port. 0 takes a free one.")] = 0,
) -> None:
    """Look inside the store in a browser: memories, conversations, recall and jobs."""
    from langchain_memtools.ui import Inspector

    opened = stores.for_changing if edit else stores.for_reading
    with opened(common) as store, http_server.listen(_HOST, port) as listener:
        stores.scope_of(store, common)  # a bad id is an error now, and not on the first page
        app, url = Inspector(store, edit=edit), http_server.url_of(_HOST, listener)
        link = app.link(url, user_id=common.user, tenant_id=common.tenant, shared=common.shared)
        output.say(f"Inspecting {store.url}, {'with editing' if edit else 'read-only'}. This link works once:\n{link}")
        http_server.run(app, listener)
