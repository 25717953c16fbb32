"""The options that every command takes, before or after its name, and how a command fails."""

import dataclasses
import functools
import inspect
import json
import os
from collections.abc import Callable
from typing import Annotated, Any

import typer

from langchain_memtools.cli import output
from langchain_memtools.errors import InvalidInput, MemtoolsError

FAILED, BAD_INPUT, PARTLY_DONE = 1, 2, 3
_FROM_ENVIRONMENT = ("url", "embeddings", "sessions_url", "schema")


def _option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


@dataclasses.dataclass(frozen=True)
class Common:
    url: Annotated[
        str | None,
        _option("--url", metavar="URL", help="A file, postgresql:// or redis://. Else MEMTOOLS_URL, or memtools.db."),
    ] = dataclasses.field(default=None, repr=False)
    user: Annotated[str | None, _option("--user", "-u", metavar="ID", help="Whose data.")] = None
    shared: Annotated[bool, _option("--shared", help="The data that belongs to no user.")] = False
    tenant: Annotated[str | None, _option("--tenant", metavar="ID", help="Only this tenant's data.")] = None
    embeddings: Annotated[
        str | None,
        _option(
            "--embeddings",
            metavar="MODEL",
            help="local, provider:model or none. Else MEMTOOLS_EMBEDDINGS, the store's own, or local for a new store.",
        ),
    ] = None
    sessions_url: Annotated[
        str | None,
        _option("--sessions-url", metavar="URL", help="Where conversations are. Else MEMTOOLS_SESSIONS_URL."),
    ] = dataclasses.field(default=None, repr=False)
    schema: Annotated[
        str | None, _option("--schema", metavar="NAME", help="The Postgres schema. Else MEMTOOLS_SCHEMA.")
    ] = None
    json: Annotated[bool, _option("--json", help="Print JSON.")] = False


_COMMON = [
    inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
    for field in dataclasses.fields(Common)
]
_CONTEXT = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)


def _taking_common(function: Callable[..., None], own: list[inspect.Parameter]) -> Callable[..., None]:
    """Typer reads a command's options from its signature."""
    parameters = [_CONTEXT, *own, *_COMMON]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Takes the common options out of the arguments, and gives those that were set."""
    taken = {parameter.name: arguments.pop(parameter.name) for parameter in _COMMON}
    return {name: value for name, value in taken.items() if value not in (None, False)}


def _remember_common(context: typer.Context, **arguments: Any) -> None:
    context.obj = _given(arguments)


root = _taking_common(_remember_common, [])


def _resolved(given: dict[str, Any]) -> Common:
    if "user" in given and "shared" in given:
        raise InvalidInput("Give --user or --shared, not both.")
    inherited: dict[str, Any] = {name: os.environ.get(f"MEMTOOLS_{name.upper()}") or None for name in _FROM_ENVIRONMENT}
    return Common(**inherited | given)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a function its first argument, a `Common`, and turns its errors into one line and an exit code."""

    @functools.wraps(function)
    def run(context: typer.Context, **arguments: Any) -> None:
        given = context.obj | _given(arguments)
        try:
            with output.showing_warnings():
                function(_resolved(given), **arguments)
        except BrokenPipeError:
            raise  # the reader has left, and Typer ends quietly
        except (MemtoolsError, OSError) as caught:
            error = caught if isinstance(caught, MemtoolsError) else _file_error(caught)
            output.say(json.dumps(error.to_problem()) if given.get("json") else f"Error: {output.one_line(error)}")
            raise typer.Exit(BAD_INPUT if isinstance(error, InvalidInput) else FAILED) from None

    return _taking_common(run, list(inspect.signature(function).parameters.values())[1:])


def _file_error(error: OSError) -> MemtoolsError:
    return MemtoolsError(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def json_object(text: str | None, option: str) -> dict[str, Any] | None:
    if text is None:
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InvalidInput(f'{option} takes a JSON object, such as \'{{"topic": "billing"}}\'.')
    return value
