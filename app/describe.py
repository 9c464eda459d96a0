"""An operation as plain data: its parameters for commands, and its declaration as a tool."""

from typing import Any

from pydantic.alias_generators import to_camel

from ..core.manifest import OperationEntry, Parameter
from .operation import Operation, Tool

_SCALARS = ("string", "integer", "number", "boolean")


def describe(operation: Operation) -> OperationEntry:
    schema = operation.request.model_json_schema()
    is_typed = operation.cli or operation.slash or operation.tool
    properties: dict[str, Any] = schema.get("properties", {}) if is_typed else {}
    parameters = [_parameter(name, field, schema) for name, field in properties.items()]
    return {
        "name": operation.name,
        "summary": operation.summary,
        "cli": operation.cli,
        "slash": operation.slash,
        "credentials": operation.credentials,
        "positional": list(operation.positional),
        "batch": operation.batch,
        "stdin": operation.stdin,
        "parameters": parameters,
        "tool": _declaration(operation.tool, parameters) if operation.tool else None,
    }


def _parameter(name: str, field: dict[str, Any], schema: dict[str, Any]) -> Parameter:
    shape = _without_null(field, schema)
    many = shape.get("type") == "array"
    item = _without_null(shape.get("items", {}), schema) if many else shape
    return {
        "name": name,
        "type": item["type"] if item.get("type") in _SCALARS else "json",
        "many": many,
        "required": name in schema.get("required", []),
        "default": field.get("default"),
        "choices": [str(choice) for choice in item.get("enum", [])],
        "help": " ".join(field.get("description", "").split()),
    }


def _without_null(field: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    shape = next(option for option in field.get("anyOf", [field]) if option.get("type") != "null")
    return schema["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape


def _declaration(tool: Tool, parameters: list[Parameter]) -> dict[str, Any]:
    """Only what a model needs, since every token of it is paid for on each request."""
    offered = [parameter for name in tool.fields for parameter in parameters if parameter["name"] == name]
    schema: dict[str, Any] = {"type": "object", "properties": {to_camel(p["name"]): _property(p) for p in offered}}
    if required := [to_camel(parameter["name"]) for parameter in offered if parameter["required"]]:
        schema["required"] = required
    return {"name": tool.name, "group": tool.group, "description": tool.description, "schema": schema}


def _property(parameter: Parameter) -> dict[str, Any]:
    item: dict[str, Any] = {"type": "object" if parameter["type"] == "json" else parameter["type"]}
    if parameter["choices"]:
        item["enum"] = parameter["choices"]
    return {"type": "array", "items": item} if parameter["many"] else item
