"""Translates the common part of JavaScript into Python, by its syntax tree. The rest is `Untranslatable`."""

import re
from dataclasses import replace
from typing import Any

from langchain_memtools.interop.n8n.porter import library, references
from langchain_memtools.interop.n8n.porter.arguments import from_ai
from langchain_memtools.interop.n8n.porter.functions import Code, FunctionWriter, Kind
from langchain_memtools.interop.n8n.porter.secrets import is_secret_name
from langchain_memtools.interop.n8n.porter.source import call, listed, mapping, names_in
from langchain_memtools.interop.n8n.porter.syntax import (
    Slot,
    Tree,
    Untranslatable,
    child,
    children,
    fixed_key,
    key_of,
    literal,
    node_name,
    source_of,
    string_pieces,
)

MAX_LENGTH = 5_000
_NO_KEY = ("None", '""')
_CONSTANT_KINDS: dict[type, Kind] = {bool: "boolean", int: "number", float: "number", list: "list"}


class Translator:
    def __init__(self, writer: FunctionWriter) -> None:
        self.writer = writer
        self._variables: dict[str, str] = {}

    def slot(self, slot: Slot) -> Code:
        tree = slot.parse()
        if tree.has_error or len(slot.source) > MAX_LENGTH:
            raise Untranslatable
        try:
            code = self.value(tree)
            names_in(code.source)
        except (RecursionError, SyntaxError) as too_deep:
            raise Untranslatable from too_deep
        return code

    def value(self, tree: Tree) -> Code:
        match tree.type:
            case "program" | "expression_statement" | "parenthesized_expression" if len(children(tree)) == 1:
                return self.value(children(tree)[0])
            case "template_string":
                return self.writer.text(*(p if isinstance(p, str) else self.value(p) for p in string_pieces(tree)))
            case "identifier" | "member_expression" | "subscript_expression":
                return self._member(tree)
            case "call_expression":
                return self._call(tree)
            case "new_expression" if re.fullmatch(r"new Date(\(\))?", source_of(tree)):
                return library.now(self.writer)
            case "binary_expression":
                return self._binary(tree)
            case "unary_expression" if source_of(child(tree, "operator")) == "!":
                return Code(f"not {self.value(child(tree, 'argument')).operand}", "boolean", is_compound=True)
            case "ternary_expression":
                return self._choice(
                    *(self.value(child(tree, at)) for at in ("condition", "consequence", "alternative"))
                )
            case "array":
                return Code(listed(self.value(entry).source for entry in children(tree)), "list")
            case "object":
                return Code(mapping(map(self._pair, children(tree))))
        return self.constant(literal(tree))

    def constant(self, value: Any) -> Code:
        if isinstance(value, str):
            is_secret = is_secret_name(self.writer.subject) and len(value.strip()) > len("Bearer")
            return self.writer.secret(self.writer.subject, value) if is_secret else self.writer.text(value)
        return Code(self.writer.data(value), _CONSTANT_KINDS.get(type(value), "any"))

    def _pair(self, pair: Tree) -> tuple[str, str]:
        key, value = key_of(pair), self.value(child(pair, "value"))
        if value.constant_text and is_secret_name(key):
            value = self.writer.secret(key, value.constant_text)
        return self.writer.plain(key), value.source

    def _member(self, tree: Tree) -> Code:
        keys: list[str] = []
        while (key := fixed_key(tree)) is not None:
            keys.insert(0, key)
            tree = child(tree, "object")
        if found := self._reference(tree, keys):
            return found
        if tree.type == "identifier":
            value, keys = self._global(source_of(tree), keys)
        elif tree.type == "subscript_expression":
            value = Code(call("n8n.at", *(self.value(child(tree, part)).source for part in ("object", "index"))))
        else:
            value = self.value(tree)
        for key in keys:
            value = library.date_part(value, key) if value.kind == "date" else references.field(self.writer, value, key)
        return replace(value, kind="number") if keys == ["length"] and value.kind == "list" else value

    def _reference(self, root: Tree, keys: list[str]) -> Code | None:
        """The many spellings of "a field of the item" and "a field of that node's item"."""
        name, picker = None, None
        if root.type == "call_expression" and not children(child(root, "arguments")):
            picker = fixed_key(child(root, "function"))
            if picker not in ("first", "last"):
                return None
            root = child(child(root, "function"), "object")
        source = source_of(root)
        if source == "$json" and not picker:
            return references.read(self.writer, None, keys)
        if source == "$node" and keys:
            name, keys = keys[0], keys[1:]
        elif source == "$input" or (name := node_name(root)) is not None:
            if not picker and keys[:1] != ["item"]:
                raise Untranslatable
            keys = keys if picker else keys[1:]
        else:
            return None
        if keys[:1] != ["json"]:
            raise Untranslatable
        return references.read(self.writer, name, keys[1:], last=picker == "last")

    def _global(self, name: str, keys: list[str]) -> tuple[Code, list[str]]:
        if name in self._variables:
            return Code(self._variables[name]), keys
        if name in ("$now", "$today"):
            return library.now(self.writer, name[1:]), keys
        if keys:
            return library.setting(self.writer, name, keys[0]), keys[1:]
        raise Untranslatable

    def _call(self, tree: Tree) -> Code:
        if argument := from_ai(tree):
            if argument.key not in self.writer.arguments:
                raise Untranslatable
            return self.writer.argument(argument)
        function, arguments = child(tree, "function"), children(child(tree, "arguments"))
        if child(tree, "arguments").type != "arguments":
            raise Untranslatable
        match source_of(function), arguments:
            case "$if", [_, _, _]:
                return self._choice(*map(self.value, arguments))
            case "$ifEmpty", [first, second]:
                return self._fallback(self.value(first), "||", self.value(second))
        if source_of(function) in library.FUNCTIONS:
            return library.function(self.writer, source_of(function), [self.value(each) for each in arguments])
        method, owner = fixed_key(function), child(function, "object")
        if method == "all" and (name := node_name(owner)) is not None:
            return references.items_of(self.writer, name)
        if method == "all" and source_of(owner) == "$input":
            return Code('[{"json": item}]', "list")
        value = self.value(owner)
        if value.kind == "date":
            return library.date_method(self.writer, value, method, [literal(each) for each in arguments])
        if method in ("map", "filter") and len(arguments) == 1:
            return self._comprehension(value, method, arguments[0])
        return library.method(self.writer, value, method, [self.value(each) for each in arguments])

    def _comprehension(self, values: Code, method: str, function: Tree) -> Code:
        single = function.child_by_field_name("parameter")
        parameters = [single] if single else children(child(function, "parameters"))
        if function.type != "arrow_function" or [each.type for each in parameters] != ["identifier"]:
            raise Untranslatable
        outer = self._variables
        name = self.writer.program.local_name("entry", [*outer.values(), *self.writer.argument_names])
        self._variables = {**outer, source_of(parameters[0]): name}
        body = self.value(child(function, "body"))
        self._variables = outer
        loop = f"for {name} in {values.as_list}"
        if body.source == name and method == "map":
            return Code(values.as_list, "list")
        return Code(f"[{body.source} {loop}]" if method == "map" else f"[{name} {loop} if {body.operand}]", "list")

    def _binary(self, tree: Tree) -> Code:
        left, right = self.value(child(tree, "left")), self.value(child(tree, "right"))
        kinds = {left.kind, right.kind}
        match operator := source_of(child(tree, "operator")):
            case "||" | "??":
                return self._fallback(left, operator, right)
            case "&&":
                return _either(f"{left.operand} and {right.operand}", left, right)
            case "+" if "text" in kinds or left.parts or right.parts:
                return self.writer.text(left, right)
            case "+" if self.writer.purpose == "key":
                return self.writer.text(left, right)
            case "+" if kinds != {"number"}:
                return Code(call("n8n.add", left.source, right.source))
            case "+" | "-" | "*" | "/" if "date" not in kinds and self.writer.purpose != "key":
                if operator == "/" and not re.fullmatch(r"[1-9][\d.]*", right.source):
                    return Code(call("n8n.divide", left.as_number, right.as_number), "number")
                return Code(f"{left.as_number} {operator} {right.as_number}", "number", is_compound=True)
            case "<" | "<=" | ">" | ">=" if "number" in kinds:
                return _test(f"{left.as_number} {operator} {right.as_number}")
            case "==" | "===" | "!=" | "!==":
                return _equality(left, operator, right)
        raise Untranslatable

    def _is_common_key(self, value: Code) -> bool:
        return self.writer.purpose == "key" and value.source not in _NO_KEY and "item" not in names_in(value.source)

    def _choice(self, test: Code, yes: Code, no: Code) -> Code:
        if yes == no:
            return yes
        if test == yes:
            return self._fallback(yes, "||", no)
        for branch in filter(self._is_common_key, (yes, no)):
            warning = f"callers who take one branch of its condition all share the key {branch.source}"
            self.writer.program.hazard(self.writer.node, warning)
        return _either(f"{yes.operand} if {test.operand} else {no.operand}", yes, no)

    def _fallback(self, left: Code, operator: str, right: Code) -> Code:
        if self._is_common_key(right):
            warning = f"callers with neither the key's field nor a sessionId all share the key {right.source}"
            self.writer.program.hazard(self.writer.node, warning)
            right = Code(f'n8n.get(item, "sessionId") or {right.operand}', is_compound=True)
        if left.constant_text is not None:
            return left if left.constant_text or operator == "??" else right
        if operator == "??":
            return Code(call("n8n.coalesce", left.source, right.source))
        first, second = (each.operand if " if " in each.source else each.source for each in (left, right))
        return _either(f"{first} or {second}", left, right)


def _either(source: str, first: Code, second: Code) -> Code:
    return Code(source, first.kind if first.kind == second.kind else "any", is_compound=True)


def _test(source: str) -> Code:
    return Code(source, "boolean", is_compound=True)


def _equality(left: Code, operator: str, right: Code) -> Code:
    if right.source in ("None", "True", "False"):
        return _test(f"{left.operand} {'is not' if operator[0] == '!' else 'is'} {right.source}")
    if len(operator) == 2:  # the loose kind, for which 1 equals "1"
        return _test(f"{left.as_text} {operator} {right.as_text}")
    return _test(f"{left.operand} {operator[:2]} {right.operand}")
