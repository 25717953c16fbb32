"""The `memtools` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from collections.abc import Callable

import typer

from langchain_memtools.cli import chat, conversations, inspector, mcp, memories, n8n, operations, transfer
from langchain_memtools.cli.options import command, root

app = typer.Typer(
    name="memtools",
    help="Memory for LangChain agents: chat, inspect, move and serve a store.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # their frames could show a URL's password
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.callback()(root)

_COMMANDS: dict[str, Callable[..., None]] = {
    "chat": chat.chat,
    "remember": memories.remember,
    "recall": memories.recall,
    "list": memories.list_memories,
    "forget": memories.forget,
    "users": conversations.users,
    "tenants": conversations.tenants,
    "sessions": conversations.sessions,
    "show": conversations.show,
    "erase": operations.erase,
    "export": transfer.export,
    "import": transfer.import_,
    "port": n8n.port,
    "serve": n8n.serve,
    "setup": operations.setup,
    "reembed": operations.reembed,
    "encrypt": operations.encrypt,
    "jobs": operations.jobs,
    "worker": operations.worker,
    "mcp": mcp.mcp,
    "ui": inspector.ui,
}
for name, function in _COMMANDS.items():
    app.command(name)(command(function))


def main() -> None:
    app(prog_name="memtools")
