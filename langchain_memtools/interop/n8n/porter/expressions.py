"""A node's parameter as Python. What cannot be translated becomes a function to fill in."""

import re
from typing import Any

from langchain_memtools.interop.n8n.porter.arguments import declared_in
from langchain_memtools.interop.n8n.porter.functions import Code, FunctionWriter, Part
from langchain_memtools.interop.n8n.porter.javascript import Translator
from langchain_memtools.interop.n8n.porter.run_reads import reads_the_run
from langchain_memtools.interop.n8n.porter.secrets import is_secret_name
from langchain_memtools.interop.n8n.porter.source import call, names_in, quoted
from langchain_memtools.interop.n8n.porter.syntax import Slot, Untranslatable, pieces
from langchain_memtools.interop.n8n.runtime.values import number

_MEANT_AS_EXPRESSION = re.compile(r"\{\{\s*(\$|json\b)")
_MESSAGE_FIELD = re.compile(r'(text|message|msg|query|question|input|prompt|utterance|content|body)"\)', re.IGNORECASE)
_SIMPLEST = re.compile(r"\$json(\??\.[A-Za-z_]\w*|\[\d+\])*|\d+(\.\d+)?|true|false")
_LONGEST_SHOWN = 400


def parts(writer: FunctionWriter, value: Any, subject: str) -> list[Part]:
    """The literal text of a parameter and its translated slots, in order."""
    writer.subject = subject
    if not isinstance(value, str):
        return [Translator(writer).constant(value)]
    if not value.startswith("=") and _MEANT_AS_EXPRESSION.search(value):
        warning = f'its {subject} has {{{{ }}}} but no leading "=", so n8n takes it as plain text, as the program does'
        writer.program.hazard(writer.node, warning)
    return [piece if isinstance(piece, str) else _translated(writer, piece) for piece in pieces(value)]


def _translated(writer: FunctionWriter, slot: Slot) -> Code:
    try:
        return _computed_in_n8n(writer, slot) or Translator(writer).slot(slot)
    except Untranslatable:
        used = [writer.arguments[each.key][0] for each in declared_in(slot.source) if each.key in writer.arguments]
        shown = " ".join(writer.program.secrets.redact(slot.source[: _LONGEST_SHOWN * 10]).split())[:_LONGEST_SHOWN]
        task = f"return the value of {{{{ {shown} }}}}"
        if is_secret_name(writer.subject):
            task = f"return the {writer.subject}, which the node computes in JavaScript"
        return fill_in(writer, task, used, "Any" if writer.purpose == "tool" else "str")


def _computed_in_n8n(writer: FunctionWriter, slot: Slot) -> Code | None:
    """Over the bridge, n8n evaluates all but the simplest expressions, so they mean exactly what they did."""
    program, tree = writer.program, slot.parse()
    if program.bridge is None or tree.has_error or not program.workflow.is_part_of_an_agent(writer.node):
        return None
    if any(declared_in(slot.source)) and not writer.node.is_agent:
        if reads_the_run(tree) - {"$json"}:
            raise Untranslatable
        return None
    # The copy has another id, and a key made from it would start every conversation again.
    is_own_id = program.workflow.id and slot.expression == "$workflow.id"
    if is_own_id or _SIMPLEST.fullmatch(slot.expression):
        return None
    name = program.bridge.value_name(writer.node, slot.expression)
    return Code(call("n8n.computed", "item", quoted(name)))


def fill_in(writer: FunctionWriter, task: str, arguments: list[str], returns: str) -> Code:
    """A call to a new stub, which is given the item and those of the model's arguments."""
    parameters = writer.plain_parameters(arguments)
    name = writer.program.name(writer.hint)
    stub = writer.program.stub(writer.node, name, returns, task, list(parameters.values()), takes_item=True)
    return Code(stub.call(*parameters))


def joined(writer: FunctionWriter, found: list[Part]) -> Code:
    """A lone slot keeps its value's type. Anything else is text."""
    return found[0] if len(found) == 1 and isinstance(found[0], Code) else writer.text(*found)


def value(writer: FunctionWriter, parameter: Any, subject: str) -> Code:
    return joined(writer, parts(writer, parameter, subject))


def text(writer: FunctionWriter, parameter: Any, subject: str, named: bool = False) -> Code:
    return writer.text(*parts(writer, parameter, subject), named=named)


def numeric(writer: FunctionWriter, path: str, default: float | None = None) -> int | float | Code | None:
    """A numeric parameter: the number if it is fixed, however it was typed, else its expression."""
    parameter = writer.node.get(path, default)
    if parameter is None:
        return None
    code = value(writer, parameter, path.rpartition(".")[2])
    if names_in(code.source) and code.constant_text is None:
        return Code(code.as_number if default is None else call("n8n.number_or", code.source, repr(default)), "number")
    fixed = number(code.constant_text or code.source)
    return fixed if abs(fixed) < 1e15 else default


def number_source(writer: FunctionWriter, path: str, default: float | None = None) -> str | None:
    found = numeric(writer, path, default)
    return found.source if isinstance(found, Code) else None if found is None else repr(found)


def seconds(writer: FunctionWriter, path: str) -> str | None:
    """A parameter in milliseconds."""
    found = numeric(writer, path)
    return f"{found.source} / 1000" if isinstance(found, Code) else repr(number(found / 1000)) if found else None


def user_message(writer: FunctionWriter, parameter: Any) -> str:
    """An agent's input. The slot that holds the user's own words falls back on the item's `chatInput`."""
    purpose, writer.purpose = writer.purpose, "message"
    found = writer.flatten(parts(writer, parameter, "input"))
    reads = list(dict.fromkeys(part for part in found if isinstance(part, Code) and "item" in names_in(part.source)))
    likely = reads if len(reads) == 1 else [part for part in reads if _MESSAGE_FIELD.search(part.source)]
    if likely and not any('(item, "chatInput")' in part.source for part in reads):
        found = [Code(call("n8n.message", "item", likely[0].source)) if part == likely[0] else part for part in found]
    source = joined(writer, found).source
    writer.purpose = purpose
    return source


def key(writer: FunctionWriter, parameter: Any, subject: str, reader: str) -> str:
    """A session key or an owner, which must never be the same for two users by accident."""
    writer = FunctionWriter(writer.program, writer.node, "key")
    found = writer.flatten(parts(writer, parameter, subject))
    if not found:
        return call(reader, "item")
    sources = writer.sources(found)
    whole = ", ".join(sources)
    is_constant = all(isinstance(part, str) for part in found)
    if warning := _key_hazard(whole, is_constant):
        writer.program.hazard(writer.node, f"its {subject} {warning}")
    if is_constant:
        return whole
    is_default = reader == "n8n.session_key" and whole == 'n8n.get(item, "sessionId")'
    return call(reader, "item", *([] if is_default else sources))


def _key_hazard(source: str, is_constant: bool) -> str | None:
    names = names_in(source)
    if is_constant:
        return "is one constant, so all users share one memory"
    if "uuid4" in names:
        return "is new on every run, so nothing is remembered"
    if "item" not in names:
        return "does not depend on the item, so all users share one memory"
    if re.search(r'[."]token"\)$', source):
        return "is a token, which a service such as Slack sends unchanged for all of its users"
    if re.search(r'[."](message|text|chatInput|query)"\)$', source):
        return "is the message's text, so users who write the same words share a memory"
    return None
