"""mcp: the memory tools, for other programs."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from langchain_memtools.cli import output, stores
from langchain_memtools.cli.options import Common
from langchain_memtools.errors import InvalidInput, needs_extra
from langchain_memtools.http_server import url_of


def mcp(
    common: Common,
    http: Annotated[bool, Option("--http", help="Serve streamable HTTP at /mcp, and not stdio.")] = False,
    host: Annotated[str, Option("--host", metavar="HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port. 0 takes a free one.")] = 8765,
    key: Annotated[
        str | None, Option("--key", envvar="MEMTOOLS_MCP_KEY", metavar="KEY", help="The bearer key of --user.")
    ] = None,
    keys: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of bearer keys and their users.")] = None,
    origin: Annotated[list[str] | None, Option(metavar="URL", help="A web page's origin that may call it.")] = None,
    read_only: Annotated[bool, Option("--read-only", help="Offer no tool that writes.")] = False,
    collection: Annotated[
        list[str] | None, Option("--collection", "-c", metavar="NAME", help="May be repeated.  [default: knowledge]")
    ] = None,
    knowledge: Annotated[list[str] | None, Option(metavar="NAME", help="A shared collection, to read.")] = None,
    view: Annotated[list[str] | None, Option(metavar="NAME", help="A summary view, to read.")] = None,
    delete_similar: Annotated[
        bool, Option("--delete-similar", help="Let forget_similar delete, and not only preview.")
    ] = False,
) -> None:
    """Serve the memory tools over MCP, on stdio or HTTP."""
    with needs_extra("mcp"):
        from langchain_memtools.mcp import Access, Offer, checked_keys, listen, read_keys, serve_http, serve_stdio

    offer = Offer(collection or ["knowledge"], knowledge or (), view or (), delete_similar)
    if keys is None:
        if http and key is None:
            raise InvalidInput("HTTP always needs a key: set MEMTOOLS_MCP_KEY and give --user, or give --keys FILE.")
        stores.check_owner(common)
        own = Access(common.user, read_only, common.tenant)
        allowed = checked_keys({key: own}) if http and key is not None else {}
    elif not http:
        raise InvalidInput("--keys is for --http. Over stdio, give --user.")
    elif common.shared or (common.user, common.tenant, key) != (None, None, None):
        raise InvalidInput(
            "With --keys the file names each key and user, so give no --key, --user, --tenant or --shared."
        )
    else:
        allowed = {
            one: replace(access, read_only=access.read_only or read_only) for one, access in read_keys(keys).items()
        }
    with stores.for_reading(common) if read_only else stores.for_adding(common, thread=True) as store:
        if not http:
            serve_stdio(store, own, offer)
            return
        with listen(host, port) as listener:
            output.say(f"Serving {store.url} at {url_of(host, listener)}/mcp")
            serve_http(store, allowed, offer, listener, origin or ())
