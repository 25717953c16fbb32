"""The JSON Schema of an output parser or a tool, which n8n keeps as text: a schema, or an example of the data."""

import json
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from langchain_memtools.interop.n8n.porter.program import Program
from langchain_memtools.interop.n8n.porter.syntax import Slot, Untranslatable, children, literal
from langchain_memtools.interop.n8n.porter.workflow import N8nNode
from langchain_memtools.interop.n8n.runtime.structured import example_schema

_DEFAULT_EXAMPLE = '{"state": "California", "cities": ["Los Angeles", "San Francisco", "San Diego"]}'
_META_SCHEMA = Draft7Validator(Draft7Validator.META_SCHEMA, format_checker=Draft7Validator.FORMAT_CHECKER)


def written_schema(node: N8nNode) -> tuple[Any, bool]:
    """The parameter that holds it, and whether that is an example."""
    is_old_parser = node.kind == "outputParserStructured" and node.version < 1.2
    written = node.get("jsonSchema" if is_old_parser else "inputSchema")
    if written is None or not (is_old_parser or node.choice("schemaType") == "manual"):
        return node.get("jsonSchemaExample", _DEFAULT_EXAMPLE), True
    return written, False


def is_computed(written: Any) -> bool:
    return isinstance(written, str) and written.startswith("=") and "{{" in written


def schema_of(program: Program, node: N8nNode) -> dict[str, Any]:
    """Raises `Untranslatable` if it is not JSON, or is computed by an expression."""
    written, is_example = written_schema(node)
    schema = _parsed(written)
    if is_example:
        return example_schema(schema, all_required=node.version >= 1.3)
    if not isinstance(schema, dict):
        raise Untranslatable
    # n8n passes over what it cannot use, such as "required": true on a field.
    while error := best_match(_META_SCHEMA.iter_errors(schema)):
        *parents, last = error.absolute_path
        del reduce(getitem, parents, schema)[last]
        program.ignored(node, f"{error.json_path} is not valid JSON Schema, and is left out")
    return schema


def _parsed(written: Any) -> Any:
    if not isinstance(written, str):
        return deepcopy(written)
    if is_computed(written):
        raise Untranslatable
    try:
        return json.loads(written.removeprefix("="))
    except ValueError:
        # People write these as JavaScript, with comments and trailing commas.
        tree = Slot(written.removeprefix("=")).parse()
        if tree.has_error:
            raise Untranslatable from None
        return literal(children(children(children(tree)[0])[0])[0])
