"""The two HTTP request tools. A model's values go only where they cannot change the host or the JSON's shape."""

import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_memtools.interop.n8n.porter import expressions
from langchain_memtools.interop.n8n.porter.arguments import REQUIRED, Argument
from langchain_memtools.interop.n8n.porter.credentials import authentication
from langchain_memtools.interop.n8n.porter.functions import Code, FunctionWriter, Part
from langchain_memtools.interop.n8n.porter.library import parsed_json
from langchain_memtools.interop.n8n.porter.secrets import is_opaque, is_secret_name
from langchain_memtools.interop.n8n.porter.source import call, listed, mapping, names_in
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode
from langchain_memtools.interop.n8n.runtime.values import text

_PAST_THE_HOST = re.compile(r"(?:[^/?#]*//)?+[^/?#]+[/?#]")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_URL_PIECE = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)|(?<=/)([\w=-]{32,})(?=[/?]|$)")
_JSON_TOKEN = re.compile(r'\\.|"', re.DOTALL)
_GROUPS = {"query": "Query", "headers": "Headers", "body": "Body"}
_ROWS = {"query": "queryParameters", "headers": "headerParameters", "body": "bodyParameters"}


def request(writer: FunctionWriter) -> str:
    """The call that sends a tool's request. Raises `Untranslatable` for a kind of request that it cannot send."""
    node = writer.node
    content_type = node.choice("contentType", "json") if node.get("sendBody") else "json"
    if not node.get("url") or content_type not in ("json", "form-urlencoded", "raw"):
        raise Untranslatable
    method = expressions.text(writer, node.get("method", "GET"), "method").source
    url = safe_url(writer, _parts(writer, node.get("url"), "url"))
    signed = authentication(writer)
    sent: dict[str, str | None] = {}
    for group in ("query", "headers"):
        sent[group] = _merged(_group(writer, group), signed.get(group))
    if content_type == "raw":
        raw_type = node.choice("rawContentType", "text/plain")
        sent["headers"] = _merged(mapping([('"Content-Type"', writer.plain(raw_type))]), sent["headers"])
        body = _parts(writer, node.get("body", ""), "body")
        sent.update({"json": _json(writer, body)} if "json" in raw_type else {"content": _raw(writer, body)})
    else:
        sent["json" if content_type == "json" else "form"] = _group(writer, "body")
    writer.program.ignore_options(node, but=("timeout",))
    timeout = expressions.seconds(writer, "options.timeout")
    shown = _shown(writer) if node.get("optimizeResponse") else None
    return call("n8n.http_request", method, url, **sent, auth=signed.get("auth"), timeout=timeout, shown=shown)


def _shown(writer: FunctionWriter) -> str:
    """The function that picks what the model sees of a response."""
    node = writer.node

    def given(path: str) -> str | None:
        return expressions.text(writer, node.get(path), path).source if node.get(path) else None

    kind = node.choice("responseType", "json")
    if kind == "json":
        choice = {"selected": "only", "except": "without"}.get(node.choice("fieldsToInclude"))
        fields = {choice: given("fields") or '""'} if choice else {}
        return "lambda body: " + call("n8n.json_fields", "body", data_field=given("dataField"), **fields)
    if kind == "text":
        writer.program.hazard(node, "n8n picks out a page's main article; the program gives all of its text")
    only_text = kind == "text" or node.get("onlyContent")
    writer.program.needs("langchain-memtools[n8n]")
    return "lambda body: " + call(
        "n8n.html_parts",
        "body",
        selector=given("cssSelector") if kind == "html" else None,
        only_text="True" if only_text else None,
        without=given("elementsToOmit") if only_text else None,
        length=expressions.number_source(writer, "maxLength", 1000) if node.get("truncateResponse") else None,
    )


def placeholders(node: N8nNode) -> Iterator[Argument]:
    """The arguments of the older tool."""
    written = [node.get("url")]
    for group, suffix in _GROUPS.items():
        mode = node.choice(f"specify{suffix}", "keypair") if node.get(f"send{suffix}") else None
        if mode == "model":
            yield _whole_group(group)
        elif mode == "json":
            written.append(node.get(f"json{suffix}"))
        for row in node.rows(f"parameters{suffix}.values") if mode == "keypair" else ():
            if row.get("valueProvider") == "fieldValue":
                written.append(row.get("value"))
            else:
                yield _placeholder(node, row["name"], row.get("valueProvider") == "modelOptional")
    for each in written:
        yield from (_placeholder(node, name) for name in re.findall(rf"(?<![{{$]){_PLACEHOLDER.pattern}", text(each)))


def _is_legacy(writer: FunctionWriter) -> bool:
    return writer.node.kind == "toolHttpRequest"


def _parts(writer: FunctionWriter, value: Any, subject: str) -> list[Part]:
    """A parameter's pieces. In the older tool, each `{name}` is an argument too."""
    found = expressions.parts(writer, value, subject)
    if not _is_legacy(writer):
        return found
    split: list[Part] = []
    for part in found:
        if isinstance(part, Code):
            split.append(part)
        else:
            cut = enumerate(_PLACEHOLDER.split(part))
            split += [
                writer.argument(_placeholder(writer.node, piece)) if place % 2 else piece
                for place, piece in cut
                if piece
            ]
    return split


def _placeholder(node: N8nNode, name: str, is_optional: bool = False) -> Argument:
    row = next((row for row in node.rows("placeholderDefinitions.values") if row["name"].strip("{}") == name), {})
    return Argument(name, text(row.get("description")), text(row.get("type")), None if is_optional else REQUIRED)


def _whole_group(group: str) -> Argument:
    return Argument(group, f"The request's {group}", "object")


def safe_url(writer: FunctionWriter, parts: list[Part]) -> str:
    """A URL with its secrets taken out and the model's values encoded. If the model picks the host, a stub."""
    parts = writer.flatten(piece for part in writer.flatten(parts) for piece in _without_secrets(writer, part))
    safe: list[Part] = []
    before = ""
    for part in parts:
        if isinstance(part, Code) and writer.is_from_model(part):
            if not _PAST_THE_HOST.match(before):
                task = (
                    "in n8n the model chooses the host; return the URL, after checking it against hosts that you trust"
                )
                used = [name for each in parts if isinstance(each, Code) for name in names_in(each.source)]
                return expressions.fill_in(writer, task, used, "str").source
            safe.append(Code(call("n8n.encode" if "?" in before else "n8n.segment", _unencoded(part)), "text"))
        elif isinstance(part, Code) and before.endswith("=") and "?" in before:
            safe.append(Code(call("n8n.encode", _unencoded(part)), "text"))
        else:
            safe.append(part if before or isinstance(part, Code) else part.lstrip())
        before += part if isinstance(part, str) else "x"
    if safe and isinstance(safe[-1], str):
        safe[-1] = safe[-1].rstrip()
    return writer.text(*safe).source


def _unencoded(value: Code) -> str:
    return value.inside("n8n.encode") or value.source


def _without_secrets(writer: FunctionWriter, part: Part) -> list[Part]:
    if isinstance(part, Code):
        return [part]
    found: list[Part] = []
    position = 0
    for piece in _URL_PIECE.finditer(part):
        name, value, segment = piece.groups()
        if is_secret_name(name) if name else is_opaque(segment) and segment != segment.lower():
            secret = writer.secret(name or "URL key", value or segment)
            found += [part[position : piece.start(2 if name else 3)], secret]
            position = piece.end()
    return [*found, part[position:]]


def _merged(first: str | None, second: str | None) -> str | None:
    if first is None or second is None:
        return first or second
    return "{" + ", ".join(each[1:-1] if each.startswith("{") else f"**{each}" for each in (first, second)) + "}"


def _group(writer: FunctionWriter, group: str) -> str | None:
    """The query, the headers or the body, as a Python value."""
    node, suffix = writer.node, _GROUPS[group]
    if not node.get(f"send{suffix}"):
        return None
    match node.choice(f"specify{suffix}", "keypair"):
        case "model":
            return writer.argument(_whole_group(group)).source
        case "json":
            return _json(writer, _parts(writer, node.get(f"json{suffix}") or "{}", group))
        case "string":
            raise Untranslatable
    fields: list[tuple[str, str]] = []
    for row in node.rows(f"parameters{suffix}.values" if _is_legacy(writer) else f"{_ROWS[group]}.parameters"):
        name, provider = row["name"], row.get("valueProvider", "modelRequired") if _is_legacy(writer) else "fieldValue"
        if provider == "fieldValue":
            value = _field(writer, name, _parts(writer, row.get("value", ""), name), is_header=group == "headers")
        else:
            value = writer.argument(_placeholder(node, name, provider == "modelOptional")).source
        fields.append((expressions.text(writer, name, "name").source, value))
    if not fields:
        return None
    if group == "body" and node.choice("contentType", "json") == "json":
        return call("n8n.present" if _is_legacy(writer) else "n8n.nested", mapping(fields))
    if group == "query" and node.version >= 4.3:  # before that, the last value of a repeated name wins
        repeats = {name: [value for other, value in fields if other == name] for name, _ in fields}
        fields = [(name, listed(values) if values[1:] else values[0]) for name, values in repeats.items()]
    return mapping(fields)


def _field(writer: FunctionWriter, name: str, parts: list[Part], is_header: bool = False) -> str:
    """A named value. What was typed under a secret's name is read from the environment, all but "Bearer"."""
    value = expressions.joined(writer, parts)
    typed = value.constant_text or (value.source if value.source.isdecimal() else "")
    if typed and (is_secret_name(name) or (is_header and is_opaque(typed) and "/" not in typed)):
        scheme = re.match(r"((?:Bearer|Basic|Token|Bot) )?(.*)", typed, re.DOTALL | re.IGNORECASE)
        assert scheme is not None
        return writer.text(scheme[1] or "", writer.secret(name, scheme[2])).source
    return value.source


def _raw(writer: FunctionWriter, parts: list[Part]) -> str:
    if len(parts) > 1 and any(map(writer.is_from_model, parts)):
        raise Untranslatable  # XML, say, which a value could break out of
    return writer.text(*parts).source


def _json(writer: FunctionWriter, parts: list[Part]) -> str:
    """JSON text with slots, as a Python value with expressions, so that no value is ever pasted into JSON."""
    flat = parts
    match [part for part in parts if isinstance(part, Code) or part.strip()]:
        case [Code(parts=None) as whole]:
            value = Code(whole.inside("n8n.to_json") or whole.source)
            return value.source if value.source.startswith(("{", "[")) else parsed_json(writer, value).source
        case [Code(parts=tuple(pieces))]:
            flat = list(pieces)
    mark = "slot"
    while any(mark in part for part in flat if isinstance(part, str)):
        mark += "_"
    written, in_string = "", False
    for place, part in enumerate(flat):
        if isinstance(part, str):
            written += part
            in_string ^= _JSON_TOKEN.findall(part).count('"') % 2 == 1
        else:
            written += f"<{mark}{place}>" if in_string else f'"<{mark}{place}!>"'

    def slot(place: str) -> Code:
        part = flat[int(place)]
        assert isinstance(part, Code)
        return part

    def source_of(data: Any, name: str) -> str:
        if isinstance(data, dict):
            return mapping((source_of(key, ""), source_of(entry, key)) for key, entry in data.items())
        if isinstance(data, list):
            return listed(source_of(entry, name) for entry in data)
        if not isinstance(data, str):
            return _field(writer, name, [Code(writer.data(data))])
        if bare := re.fullmatch(rf"<{mark}(\d+)!>", data):
            return slot(bare[1]).inside("n8n.to_json") or slot(bare[1]).source
        cut = enumerate(re.split(rf"<{mark}(\d+)>", data))
        return _field(writer, name, [writer.text(*(slot(piece) if place % 2 else piece for place, piece in cut))])

    try:
        return source_of(json.loads(written, strict=False), "")
    except (ValueError, IndexError) as error:
        raise Untranslatable from error
