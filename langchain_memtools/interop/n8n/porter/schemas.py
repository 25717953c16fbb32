"""The JSON Schema of an output parser or a tool, which n8n keeps as text: a schema, or an example of the data."""

import json
from typing import Any

from jsonschema import Draft7Validator, SchemaError

from langchain_memtools.interop.n8n.porter.syntax import Slot, Untranslatable, children, literal
from langchain_memtools.interop.n8n.porter.workflow import Node

_DEFAULT_EXAMPLE = '{"state": "California", "cities": ["Los Angeles", "San Francisco", "San Diego"]}'
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


def schema_of(node: Node) -> dict[str, Any]:
    """Raises `Untranslatable` if it is not valid, or is computed by an expression."""
    is_old_parser = node.kind == "outputParserStructured" and node.version < 1.2
    written = node.get("jsonSchema" if is_old_parser else "inputSchema")
    if written is None or not (is_old_parser or node.choice("schemaType") == "manual"):
        example = _parsed(node.get("jsonSchemaExample", _DEFAULT_EXAMPLE))
        return _from_example(example, all_required=node.version >= 1.3)
    schema = _parsed(written)
    try:
        Draft7Validator.check_schema(schema)
    except SchemaError as error:
        raise Untranslatable from error
    if not isinstance(schema, dict):
        raise Untranslatable
    return schema


def _parsed(written: Any) -> Any:
    if not isinstance(written, str):
        return written
    if written.startswith("=") and "{{" in written:
        raise Untranslatable
    try:
        return json.loads(written.removeprefix("="))
    except ValueError:
        # People write these as JavaScript, with comments and trailing commas.
        tree = Slot(written.removeprefix("=")).parse()
        if tree.has_error:
            raise Untranslatable from None
        return literal(children(children(children(tree)[0])[0])[0])


def _from_example(example: Any, all_required: bool) -> dict[str, Any]:
    if isinstance(example, dict):
        properties = {key: _from_example(value, all_required) for key, value in example.items()}
        return {"type": "object", "properties": properties, **({"required": list(example)} if all_required else {})}
    if isinstance(example, list):
        return {"type": "array", "items": _from_example(example[0], all_required) if example else {}}
    return {"type": _TYPES[type(example)]} if type(example) in _TYPES else {}
