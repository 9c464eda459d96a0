"""The operation table as plain data, for clients that must start without loading it."""

import json
from functools import cache
from importlib.resources import files
from typing import Any, Literal, TypedDict


class Parameter(TypedDict):
    name: str
    type: Literal["string", "integer", "number", "boolean", "json"]
    many: bool
    required: bool
    default: Any
    choices: list[str]
    help: str


class OperationEntry(TypedDict):
    name: str
    summary: str
    cli: bool
    slash: bool
    credentials: bool
    positional: list[str]
    batch: bool
    stdin: str | None
    parameters: list[Parameter]
    tool: dict[str, Any] | None


def flag_of(parameter: Parameter) -> str:
    return "--" + parameter["name"].replace("_", "-")


@cache
def read_manifest() -> dict[str, OperationEntry]:
    manifest = json.loads(files("pi_lore.pi").joinpath("manifest.json").read_bytes())
    return {entry["name"]: entry for entry in manifest["operations"]}
