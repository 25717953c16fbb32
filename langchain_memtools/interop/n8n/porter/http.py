"""The two HTTP request tools. A model's values go only where they cannot change the host or the JSON's shape."""

import json
import re
from typing import Any

from langchain_memtools.interop.n8n.porter import expressions
from langchain_memtools.interop.n8n.porter.arguments import REQUIRED, Argument
from langchain_memtools.interop.n8n.porter.credentials import authentication
from langchain_memtools.interop.n8n.porter.library import parsed_json
from langchain_memtools.interop.n8n.porter.scope import Code, Part, Scope
from langchain_memtools.interop.n8n.porter.secrets import is_opaque, is_secret_name
from langchain_memtools.interop.n8n.porter.source import call, listed, mapping, names_in
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.runtime.values import text

_PAST_THE_HOST = re.compile(r"(?:[^/?#]*//)?+[^/?#]+[/?#]")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_URL_PIECE = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)|(?<=/)([\w=-]{32,})(?=[/?]|$)")
_JSON_TOKEN = re.compile(r'\\.|"', re.DOTALL)
_GROUPS = {"query": "Query", "headers": "Headers", "body": "Body"}
_ROWS = {"query": "queryParameters", "headers": "headerParameters", "body": "bodyParameters"}


def request(scope: Scope) -> str:
    """The call that sends a tool's request. Raises `Untranslatable` for a kind of request that it cannot send."""
    node = scope.node
    content_type = node.choice("contentType", "json") if node.get("sendBody") else "json"
    if not node.get("url") or content_type not in ("json", "form-urlencoded", "raw"):
        raise Untranslatable
    method = expressions.text(scope, node.get("method", "GET"), "method").source
    url = safe_url(scope, _parts(scope, node.get("url"), "url"))
    signed = authentication(scope)
    sent: dict[str, str | None] = {}
    for group in ("query", "headers"):
        sent[group] = _merged(_group(scope, group), signed.get(group))
    if content_type == "raw":
        raw_type = node.choice("rawContentType", "text/plain")
        sent["headers"] = _merged(mapping([('"Content-Type"', scope.plain(raw_type))]), sent["headers"])
        body = _parts(scope, node.get("body", ""), "body")
        sent.update({"json": _json(scope, body)} if "json" in raw_type else {"content": _raw(scope, body)})
    else:
        sent["json" if content_type == "json" else "form"] = _group(scope, "body")
    for option in ("options.pagination", "options.proxy", "options.allowUnauthorizedCerts", "optimizeResponse"):
        if node.get(option):
            scope.program.hazard(node, f"the option {option.rpartition('.')[2]} is not carried over")
    timeout = expressions.seconds(scope, "options.timeout")
    return call("n8n.http_request", method, url, **sent, auth=signed.get("auth"), timeout=timeout)


def _is_legacy(scope: Scope) -> bool:
    return scope.node.kind == "toolHttpRequest"


def _parts(scope: Scope, value: Any, subject: str) -> list[Part]:
    """A parameter's pieces. In the older tool, each `{name}` is an argument too."""
    found = expressions.parts(scope, value, subject)
    if not _is_legacy(scope):
        return found
    split: list[Part] = []
    for part in found:
        if isinstance(part, Code):
            split.append(part)
        else:
            cut = enumerate(_PLACEHOLDER.split(part))
            split += [_placeholder(scope, piece) if place % 2 else piece for place, piece in cut if piece]
    return split


def _placeholder(scope: Scope, name: str, default: Any = REQUIRED) -> Code:
    rows = scope.node.rows("placeholderDefinitions.values")
    row = next((row for row in rows if row["name"].strip("{}") == name), {})
    return scope.argument(Argument(name, text(row.get("description")), text(row.get("type")), default))


def safe_url(scope: Scope, parts: list[Part]) -> str:
    """A URL with its secrets taken out and the model's values encoded. If the model picks the host, a stub."""
    parts = scope.flatten(piece for part in scope.flatten(parts) for piece in _without_secrets(scope, part))
    safe: list[Part] = []
    before = ""
    for part in parts:
        if isinstance(part, Code) and scope.is_from_model(part):
            if not _PAST_THE_HOST.match(before):
                task = (
                    "in n8n the model chooses the host; return the URL, after checking it against hosts that you trust"
                )
                used = [name for each in parts if isinstance(each, Code) for name in names_in(each.source)]
                return expressions.fill_in(scope, task, used, "str").source
            safe.append(Code(call("n8n.encode" if "?" in before else "n8n.segment", _unencoded(part)), "text"))
        elif isinstance(part, Code) and before.endswith("=") and "?" in before:
            safe.append(Code(call("n8n.encode", _unencoded(part)), "text"))
        else:
            safe.append(part if before or isinstance(part, Code) else part.lstrip())
        before += part if isinstance(part, str) else "x"
    if safe and isinstance(safe[-1], str):
        safe[-1] = safe[-1].rstrip()
    return scope.text(*safe).source


def _unencoded(value: Code) -> str:
    return value.inside("n8n.encode") or value.source


def _without_secrets(scope: Scope, part: Part) -> list[Part]:
    if isinstance(part, Code):
        return [part]
    found: list[Part] = []
    position = 0
    for piece in _URL_PIECE.finditer(part):
        name, value, segment = piece.groups()
        if is_secret_name(name) if name else is_opaque(segment) and segment != segment.lower():
            secret = scope.secret(name or "URL key", value or segment)
            found += [part[position : piece.start(2 if name else 3)], secret]
            position = piece.end()
    return [*found, part[position:]]


def _merged(first: str | None, second: str | None) -> str | None:
    if first is None or second is None:
        return first or second
    return "{" + ", ".join(each[1:-1] if each.startswith("{") else f"**{each}" for each in (first, second)) + "}"


def _group(scope: Scope, group: str) -> str | None:
    """The query, the headers or the body, as a Python value."""
    node, suffix = scope.node, _GROUPS[group]
    if not node.get(f"send{suffix}"):
        return None
    match node.choice(f"specify{suffix}", "keypair"):
        case "model":
            return scope.argument(Argument(group, f"The request's {group}", "object")).source
        case "json":
            return _json(scope, _parts(scope, node.get(f"json{suffix}") or "{}", group))
        case "string":
            raise Untranslatable
    fields, has_optional = [], False
    for row in node.rows(f"parameters{suffix}.values" if _is_legacy(scope) else f"{_ROWS[group]}.parameters"):
        name, provider = row["name"], row.get("valueProvider", "modelRequired") if _is_legacy(scope) else "fieldValue"
        if provider == "fieldValue":
            value = _field(scope, name, _parts(scope, row.get("value", ""), name), is_header=group == "headers")
        else:
            has_optional |= provider == "modelOptional"
            value = _placeholder(scope, name, None if provider == "modelOptional" else REQUIRED).source
        fields.append((expressions.text(scope, name, "name").source, value))
    if not fields:
        return None
    return call("n8n.present", mapping(fields)) if has_optional and group == "body" else mapping(fields)


def _field(scope: Scope, name: str, parts: list[Part], is_header: bool = False) -> str:
    """A named value. What was typed under a secret's name is read from the environment, all but "Bearer"."""
    value = expressions.joined(scope, parts)
    typed = value.constant_text or (value.source if value.source.isdecimal() else "")
    if typed and (is_secret_name(name) or (is_header and is_opaque(typed) and "/" not in typed)):
        scheme = re.match(r"((?:Bearer|Basic|Token|Bot) )?(.*)", typed, re.DOTALL | re.IGNORECASE)
        assert scheme is not None
        return scope.text(scheme[1] or "", scope.secret(name, scheme[2])).source
    return value.source


def _raw(scope: Scope, parts: list[Part]) -> str:
    if len(parts) > 1 and any(map(scope.is_from_model, parts)):
        raise Untranslatable  # XML, say, which a value could break out of
    return scope.text(*parts).source


def _json(scope: Scope, parts: list[Part]) -> str:
    """JSON text with slots, as a Python value with expressions, so that no value is ever pasted into JSON."""
    flat = parts
    match [part for part in parts if isinstance(part, Code) or part.strip()]:
        case [Code(parts=None) as whole]:
            value = Code(whole.inside("n8n.to_json") or whole.source)
            return value.source if value.source.startswith(("{", "[")) else parsed_json(scope, value).source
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
            return _field(scope, name, [Code(scope.data(data))])
        if bare := re.fullmatch(rf"<{mark}(\d+)!>", data):
            return slot(bare[1]).inside("n8n.to_json") or slot(bare[1]).source
        cut = enumerate(re.split(rf"<{mark}(\d+)>", data))
        return _field(scope, name, [scope.text(*(slot(piece) if place % 2 else piece for place, piece in cut))])

    try:
        return source_of(json.loads(written, strict=False), "")
    except (ValueError, IndexError) as error:
        raise Untranslatable from error
