"""The HTTP tools' "Optimize Response": the part of a response that the model is shown."""

import json
from collections.abc import Mapping
from typing import Any

from langchain_core.tools import ToolException

from langchain_memtools.errors import needs_extra
from langchain_memtools.interop.n8n.runtime.values import at, comma_list, get, nested, path_keys, to_json


def json_fields(body: str, *, data_field: str = "", only: Any = None, without: Any = None) -> str:
    """The response's records, with `only` those fields or `without` them. A field may be a dotted path."""
    try:
        data = json.loads(body)
    except ValueError:
        raise ToolException("The response is not JSON.") from None
    if data_field and isinstance(data, list):
        data = [at(record, data_field) for record in data]
    elif data_field:
        if not isinstance(data, Mapping) or data_field not in data:
            raise ToolException(f"The response has no field {data_field!r}.")
        data = data[data_field]
    records = data if isinstance(data, list) else [data]
    if only is not None:
        paths = comma_list(only)
        records = [nested({path: get(record, ".".join(path_keys(path))) for path in paths}) for record in records]
    for *parents, last in map(path_keys, comma_list(without)):
        for record in records:
            holder = get(record, ".".join(parents)) if parents else record
            if isinstance(holder, dict):
                holder.pop(last, None)
            elif isinstance(holder, list) and at(holder, last) is not None and last.isdecimal():
                holder[int(last)] = None
    return to_json(records)


def html_parts(
    body: str, selector: str = "body", *, only_text: bool = False, without: Any = None, length: int | None = None
) -> str:
    """What each element that matches the CSS `selector` holds, cut to `length` characters in all."""
    with needs_extra("n8n"):
        from bs4 import BeautifulSoup

    page = BeautifulSoup(body, "html.parser")
    parts = []
    # This parser does not add the body element that a fragment leaves out.
    for element in page.select(selector) or ([page] if selector == "body" else []):
        for unwanted in element.select(", ".join(comma_list(without))) if comma_list(without) else ():
            unwanted.extract()
        parts.append(" ".join((element.get_text(" ") if only_text else element.decode_contents()).split()))
    return to_json(parts, indent=2)[: length or None]
