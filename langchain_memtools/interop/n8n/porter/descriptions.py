"""What the model is told of a tool whose node has no description of its own."""

import re

from langchain_memtools.interop.n8n.porter.workflow import N8nNode

_BY_KIND = {
    "toolCalculator": "Works out an arithmetic expression.",
    "toolThink": "A place to think a problem through. It fetches and changes nothing.",
    "toolSerpApi": "Searches the web, for questions about current events. The input is a search query.",
    "toolSearXng": "Searches the web, for questions about current events. The input is a search query.",
    "toolWikipedia": "Looks a subject up in Wikipedia.",
    "toolWolframAlpha": "Asks Wolfram Alpha a question of mathematics, science or everyday facts.",
    "dateTimeTool": "Manipulate date and time values",
    "httpRequestTool": "Makes an HTTP request and returns the response data",
}
_SQL = {
    "insert": "Insert rows in a table",
    "executeQuery": "Execute a SQL query",
    "select": "Select rows from a table",
    "update": "Update rows in a table",
    "upsert": "Insert or update rows in a table",
    "deleteTable": "Delete table or rows",
}
_SHEETS = {
    "read": "Get row(s) in sheet",
    "append": "Append row in sheet",
    "appendOrUpdate": "Append or update row in sheet",
    "update": "Update row in sheet",
    "delete": "Delete rows or columns from sheet",
    "clear": "Clear sheet",
    "create": "Create sheet",
    "remove": "Delete sheet",
}
_ROWS = {"insert": "Insert row", "get": "Get row(s)", "update": "Update row(s)", "deleteRows": "Delete row(s)"}
_MAIL = {
    "reply": "Reply to a message",
    "addLabels": "Add label to message",
    "removeLabels": "Remove label from message",
    "markAsRead": "Mark a message as read",
    "markAsUnread": "Mark a message as unread",
}
_RECORDS = {
    "search": "Search records",
    "update": "Update record",
    "upsert": "Create or update a record",
    "deleteRecord": "Delete a record",
}
# For the commonest apps: the name, the resource and the operation that an export leaves out, and the operations on
# that resource whose wording is not "Verb a resource".
_APPS: dict[str, tuple[str, str, str, dict[str, str]]] = {
    "postgres": ("Postgres", "database", "insert", _SQL),
    "mySql": ("MySQL", "database", "insert", _SQL),
    "googleSheets": ("Google Sheets", "sheet", "read", _SHEETS),
    "dataTable": ("Data table", "row", "insert", _ROWS),
    "gmail": ("Gmail", "message", "send", _MAIL),
    "googleCalendar": ("Google Calendar", "event", "create", {}),
    "googleDocs": ("Google Docs", "document", "create", {}),
    "airtable": ("Airtable", "record", "get", _RECORDS),
    "supabase": ("Supabase", "row", "create", {}),
    "slack": ("Slack", "message", "post", {"post": "Send a message"}),
    "telegram": ("Telegram", "message", "sendMessage", {"sendMessage": "Send a text message"}),
}


def default_description(node: N8nNode) -> str:
    """n8n words it as "Get many events in Google Calendar", from its node definitions, which an export lacks."""
    if node.kind in _BY_KIND or not node.is_app_tool:
        return _BY_KIND.get(node.kind) or node.name.strip() or node.kind
    kind = node.kind.removesuffix("Tool")
    app, usual, operation, wording = _APPS.get(kind, (_spaced(kind).title(), "", "", {}))
    resource = node.choice("resource", usual)
    operation = node.choice("operation", operation if resource == usual else "")
    if resource == usual and operation in wording:
        return f"{wording[operation]} in {app}"
    # The editor names a new tool by this description, and numbers it if the name is taken.
    if named := re.fullmatch(rf"(.+ in {re.escape(app)})\d*", node.name, re.IGNORECASE):
        return named[1]
    thing = _spaced(resource)
    if not operation or not thing:
        return f"{node.name.strip()} ({' '.join(filter(None, [app, thing, _spaced(operation)]))})"
    if operation == "getAll":
        return f"Get many {thing}s in {app}"
    if " " in _spaced(operation):
        return f"{_spaced(operation).capitalize()} ({thing}) in {app}"
    return f"{_spaced(operation).capitalize()} {'an' if thing[0] in 'aeio' else 'a'} {thing} in {app}"


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
