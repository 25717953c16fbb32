"""port and serve: an n8n workflow's agents, in Python."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from langchain_memtools.cli import output
from langchain_memtools.cli.options import Common
from langchain_memtools.errors import Conflict, InvalidInput, needs_extra
from langchain_memtools.interop.n8n import addresses


def port(
    common: Common,
    file: Annotated[str, Argument(help="An n8n export, or - for standard input.")],
    to: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The program to write. Otherwise, standard output.")
    ] = None,
    workflow: Annotated[str | None, Option(metavar="NAME", help="Which one, if the export has several.")] = None,
    bridge: Annotated[
        bool, Option("--bridge", help="Also write a copy of the workflow that calls the program, and keeps the rest.")
    ] = False,
    copy: Annotated[
        Path | None, Option(metavar="FILE", help="That copy.  [default: the program's name with .bridged.json]")
    ] = None,
    agent_url: Annotated[
        str | None, Option(metavar="URL", help=f"Where n8n reaches `memtools serve`.  [default: {addresses.AGENT_URL}]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the output files.")] = False,
) -> None:
    """Turn an n8n workflow's agents into a Python program."""
    from langchain_memtools.n8n import port as port_workflow

    if not bridge and (copy or agent_url):
        raise InvalidInput("--copy and --agent-url go with --bridge.")
    original = None if file == "-" else Path(file)
    source = original or sys.stdin.buffer.read()
    ported = port_workflow(source, workflow=workflow, bridge=bridge, agent_url=agent_url or addresses.AGENT_URL)
    to = None if str(to) == "-" else to
    files = {"output": (to, ported.code)} if to else {}
    if bridge and (copy or to or not common.json):
        copy = copy or (to or Path(original.name if original else "workflow")).with_suffix(".bridged.json")
        files["copy"] = copy, json.dumps(ported.workflow, indent=2) + "\n"
    _write(list(files.values()), original, force)

    paths = {role: str(path) for role, (path, _) in files.items()}
    told = "\n\n".join(filter(None, [str(ported.report), "\n".join(f"Wrote {path}" for path in paths.values())]))
    if to or common.json:
        output.show_result(common.json, paths | (ported.report if to else ported).to_dict(), told)
    else:
        sys.stdout.buffer.write(ported.code.encode())
        output.say(told)


def _write(files: list[tuple[Path, str]], original: Path | None, force: bool) -> None:
    """Checks every file before it writes one."""
    if len({path.resolve() for path, _ in files}) < len(files):
        raise InvalidInput("The program and the workflow's copy need different files.")
    for path, content in files:
        if not path.parent.is_dir():
            raise InvalidInput(f"There is no folder {path.parent}.")
        if original and path.exists() and path.samefile(original):
            raise InvalidInput(f"{path} is the export itself, which is never changed. Name another file.")
        # The file may hold functions that someone has filled in since.
        if path.exists() and not force and path.read_bytes() not in (b"", content.encode()):
            raise Conflict(f"{path} exists and differs from the new one. Give --force to replace it.")
    for path, content in files:
        path.write_bytes(content.encode())


def serve(
    common: Common,
    program: Annotated[Path, Argument(help="A program that `memtools port` wrote.")],
    host: Annotated[str, Option("--host", metavar="HOST", help="The address to listen on.")] = addresses.HOST,
    port: Annotated[int, Option(min=0, max=65535, help="The port. 0 takes a free one.")] = addresses.PORT,
    key: Annotated[
        str | None,
        Option("--key", envvar="MEMTOOLS_SERVE_KEY", metavar="KEY", help="The callers' key. Needed beyond loopback."),
    ] = None,
    origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may call it. May be repeated.")
    ] = None,
    max_mb: Annotated[int, Option(min=1, help="The largest request, in megabytes.")] = addresses.MAX_MEGABYTES,
    stream: Annotated[
        bool | None, Option("--stream/--no-stream", help="Stream the chat.  [default: as the Chat Trigger did]")
    ] = None,
) -> None:
    """Serve a ported agent to n8n's chat widget, a web hook's callers or a bridged workflow."""
    with needs_extra("n8n"):
        from langchain_memtools import http_server
        from langchain_memtools.interop.n8n.server.app import asgi_app
        from langchain_memtools.interop.n8n.server.programs import load

    sys.path.insert(0, str(program.resolve().parent))  # as `python agent.py` does, so that it finds its own modules
    module = load(program)
    bridged = getattr(getattr(module, "SERVED", None), "bridged", {})
    if key is None and not bridged and not http_server.is_loopback(host):
        raise InvalidInput(f"Serving on {host} needs a key: set MEMTOOLS_SERVE_KEY.")
    app = asgi_app(module, key=key, origins=origin or (), max_bytes=max_mb * 2**20, streaming=stream)
    with http_server.listen(host, port) as listener:
        url = http_server.url_of(host, listener)
        paths = ["chat", "webhook", *(f"bridge/{agent}" for agent in bridged)]
        output.say(f"Serving {program} at {', '.join(f'{url}/{path}' for path in paths)}")
        http_server.run(app, listener)
