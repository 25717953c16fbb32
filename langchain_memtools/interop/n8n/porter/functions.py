"""One function being written for one node, and the Python values inside it."""

import ast
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from langchain_memtools.interop.n8n.porter.arguments import REQUIRED, Argument
from langchain_memtools.interop.n8n.porter.program import Program, label
from langchain_memtools.interop.n8n.porter.source import call, listed, mapping, names_in, quoted, snake_case
from langchain_memtools.interop.n8n.porter.workflow import N8nNode

Kind: TypeAlias = Literal["any", "text", "number", "boolean", "date", "list"]
Purpose: TypeAlias = Literal["prompt", "message", "key", "tool"]
"""What a value is for. That decides what stands in for a missing field: a prompt may have a gap, a key may not."""

_LONGEST_CONCAT = 40


@dataclass(frozen=True)
class Code:
    """A Python expression."""

    source: str
    kind: Kind = "any"
    is_compound: bool = False
    parts: "tuple[Part, ...] | None" = None
    """For text: the literal pieces and the expressions that it is made of."""
    path: tuple[str, tuple[str, ...]] | None = None
    """For a field: the expression that it is read from, and the keys."""

    @property
    def operand(self) -> str:
        return f"({self.source})" if self.is_compound else self.source

    @property
    def as_text(self) -> str:
        return self.operand if self.kind == "text" else f"n8n.text({self.source})"

    @property
    def as_number(self) -> str:
        return self.operand if self.kind == "number" else f"n8n.number({self.source})"

    @property
    def as_index(self) -> str:
        return self.source if self.source.removeprefix("-").isdecimal() else f"n8n.index({self.source})"

    @property
    def as_list(self) -> str:
        return self.operand if self.kind == "list" else f"n8n.entries({self.source})"

    @property
    def constant_text(self) -> str | None:
        is_constant = self.parts is not None and all(isinstance(part, str) for part in self.parts)
        return "".join(map(str, self.parts or ())) if is_constant else None

    def inside(self, function: str) -> str | None:
        """The first argument, if this is a call of `function`."""
        tree = ast.parse(self.source, mode="eval").body
        is_call = isinstance(tree, ast.Call) and ast.unparse(tree.func) == function
        return ast.unparse(tree.args[0]) if is_call and isinstance(tree, ast.Call) else None


Part: TypeAlias = str | Code


class FunctionWriter:
    def __init__(self, program: Program, node: N8nNode, purpose: Purpose = "prompt") -> None:
        self.program = program
        self.node = node
        self.purpose = purpose
        self.subject = "text"
        """The parameter being translated, which names its constants and stubs."""
        self.arguments: dict[str, tuple[str, Argument]] = {}

    @property
    def hint(self) -> str:
        return f"{label(self.node)}_{snake_case(self.subject)[:20].rstrip('_') or 'text'}"

    def declare(self, *arguments: Argument) -> None:
        for argument in arguments:
            if argument.key not in self.arguments:
                name = self.program.local_name(argument.key, self.argument_names)
                self.arguments[argument.key] = name, argument

    def argument(self, argument: Argument) -> Code:
        self.declare(argument)
        name, declared = self.arguments[argument.key]
        kinds: dict[str, Kind] = {"str": "text", "float": "number", "bool": "boolean"}
        return Code(name, kinds.get(declared.annotation, "any"))

    @property
    def argument_names(self) -> list[str]:
        return [name for name, _ in self.arguments.values()]

    def is_from_model(self, part: Part) -> bool:
        return isinstance(part, Code) and not names_in(part.source).isdisjoint(self.argument_names)

    def plain_parameters(self, among: Iterable[str]) -> dict[str, str]:
        """The typed parameter for each of the model's arguments whose name is `among` these."""
        return {name: f"{name}: {each.annotation}" for name, each in self.arguments.values() if name in among}

    def tool_parameters(self) -> list[str]:
        """The model's arguments, with the names and descriptions that the model sees."""
        required, optional = [], []
        for name, argument in self.arguments.values():
            self.subject = name
            field = {
                "alias": quoted(argument.key) if argument.key != name else None,
                "description": self.plain(argument.description) if argument.description else None,
            }
            annotation = argument.annotation
            if any(field.values()):
                annotation = f"Annotated[{annotation}, {call('Field', **field)}]"
            if argument.default is REQUIRED:
                required.append(f"{name}: {annotation}")
            else:
                default = self.data(argument.default)
                if isinstance(argument.default, dict | list):
                    default = self.program.constant(f"{self.hint}_default", default)
                optional.append(f"{name}: {annotation} = {default}")
        return required + optional

    def plain(self, text: str) -> str:
        """Text that is needed at import, when no secret can be read."""
        return self.program.string("<secret>".join(self.program.secrets.split(text)[::2]), self.hint)

    def data(self, value: Any) -> str:
        """Parsed JSON as a Python literal."""
        if isinstance(value, dict):
            return mapping((self.plain(str(key)), self.data(entry)) for key, entry in value.items())
        if isinstance(value, list):
            return listed(map(self.data, value))
        if isinstance(value, str):
            return self.plain(value)
        return repr(value) if isinstance(value, int | float) and abs(value) < math.inf else "None"

    def secret(self, name: str, value: str) -> Code:
        """Reads the environment variable that replaces a secret typed into the workflow."""
        wanted = f"{label(self.node)}_{snake_case(name) or 'secret'}".upper()
        variable = self.program.variable(wanted, f'the {name} typed into "{self.node.name}"', ("secret", value))
        self.program.hazard(self.node, f"the export holds what looks like a secret; it is now read from {variable}")
        return Code(call("n8n.env", variable), "text") if self.purpose == "tool" else Code(f"os.getenv({variable})")

    def flatten(self, parts: Iterable[Part]) -> list[Part]:
        """The same text with literal pieces merged and their secrets taken out."""
        merged: list[Part] = []
        for outer in parts:
            for part in outer.parts if isinstance(outer, Code) and outer.parts is not None else [outer]:
                if isinstance(part, str) and merged and isinstance(merged[-1], str):
                    merged[-1] += part
                else:
                    merged.append(part)
        flat: list[Part] = []
        for part in merged:
            if isinstance(part, Code):
                flat.append(part)
            else:
                split = enumerate(self.program.secrets.split(part))
                flat += [self.secret("secret", piece) if place % 2 else piece for place, piece in split if piece]
        return flat

    def sources(self, parts: Iterable[Part]) -> list[str]:
        return [self.program.string(part, self.hint) if isinstance(part, str) else part.source for part in parts]

    def text(self, *given: Part, named: bool = False) -> Code:
        """Text made of literal pieces and expressions. If `named`, the pieces are one constant, to be edited."""
        parts = tuple(self.flatten(given))
        written = "".join(part for part in parts if isinstance(part, str))
        if len(parts) == 1 and isinstance(parts[0], Code):
            source = parts[0].as_text
        elif len(parts) <= 1:
            source = self.program.string(written, self.hint, named)
        elif named:
            source = self._rendered(parts, written, named=True)
        elif self.purpose == "key":
            return Code(call("n8n.whole", *self.sources(parts)), parts=parts)
        elif (self.purpose == "tool" and "\n" not in written) or len(written) <= _LONGEST_CONCAT:
            source = call("n8n.concat", *self.sources(parts))
        else:
            source = self._rendered(parts, written)
        return Code(source, "text", parts=parts)

    def _rendered(self, parts: tuple[Part, ...], written: str, named: bool = False) -> str:
        names: dict[str, str] = {}
        for part in parts:
            if isinstance(part, Code) and part.source not in names:
                taken = [*names.values(), *re.findall(r"\{\{ (\w+) \}\}", written)]
                names[part.source] = self.program.local_name(_subject(part), taken)
        template = "".join(part if isinstance(part, str) else f"{{{{ {names[part.source]} }}}}" for part in parts)
        values = {name: source for source, name in names.items()}
        return call("n8n.render", self.program.string(template, self.hint, named), **values)


def _subject(value: Code) -> str:
    """A word for a placeholder: the last field that the value reads."""
    if "n8n.now(" in value.source or "n8n.today(" in value.source:
        return "now"
    words = re.findall(r'([A-Za-z][\w ]*)"\)', value.source)
    return value.source if value.source.isidentifier() else words[-1] if words else "value"
