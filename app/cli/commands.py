"""A click command for each operation in the manifest."""

import io
import json
import sys
from collections.abc import Iterator
from typing import Any, cast

import click

from ...core.address import Address
from ...core.client import Client
from ...core.errors import BadInputError, LoreError
from ...core.launcher import probe
from ...core.limits import MAX_REQUEST_BYTES
from ...core.manifest import OperationEntry, Parameter, flag_of
from ...core.paths import daemons_spelling
from ...core.text import printable
from ...core.text.decoding import decode_saved, unicode_encoding
from .running import JSON_HELP, print_answer, run_operation

_TYPES: dict[str, Any] = {"string": str, "integer": int, "number": float, "boolean": bool, "json": json.loads}


def build_command(entry: OperationEntry) -> click.Command:
    by_name = {parameter["name"]: parameter for parameter in entry["parameters"]}
    arguments = [by_name[name] for name in entry["positional"]]
    params: list[click.Parameter] = [_argument(entry, parameter) for parameter in arguments]
    params += [_option(parameter) for parameter in entry["parameters"] if parameter not in arguments]
    params.append(click.Option(["--json", "as_json"], is_flag=True, help=JSON_HELP))
    if entry["batch"]:
        batch_help = "Read one JSON string a line from standard input, and print one JSON reply a line."
        params.append(click.Option(["--batch"], is_flag=True, help=batch_help))

    def run(as_json: bool, batch: bool = False, **values: Any) -> None:
        request = _request(entry, values)
        if batch:
            _run_batch(entry, request)
            return
        _fill_from_stdin(entry, request)
        for parameter in arguments:
            if parameter["required"] and parameter["name"] not in request:
                raise click.UsageError(f"Missing {parameter['name'].upper()}. {parameter['help']}")
        print_answer(run_operation(Client(), entry["name"], request, credentials=entry["credentials"]), as_json)

    explained = [f"{parameter['name'].upper()}: {parameter['help']}" for parameter in arguments if parameter["help"]]
    description = "\n\n".join([entry["summary"], *explained])
    return click.Command(entry["name"], callback=run, params=params, help=description, short_help=entry["summary"])


class _Suggested(click.Choice[str]):
    """Choices for help and completion. The request model validates the value, and accepts more, such as plurals."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value).lower()


def _type(parameter: Parameter) -> Any:
    return _Suggested(parameter["choices"]) if parameter["choices"] else _TYPES[parameter["type"]]


def _takes_words(entry: OperationEntry, parameter: Parameter) -> bool:
    """Free text in last place needs no quotes."""
    is_text = parameter["type"] == "string" and not parameter["choices"] and not parameter["many"]
    return is_text and entry["positional"][-1:] == [parameter["name"]]


def _is_path(parameter: Parameter) -> bool:
    return parameter["name"].removesuffix("s") in ("path", "file", "folder")


def _argument(entry: OperationEntry, parameter: Parameter) -> click.Argument:
    label = "|".join(parameter["choices"]) or parameter["name"].upper() + "..." * parameter["many"]
    return click.Argument(
        [parameter["name"]],
        type=click.Path() if _is_path(parameter) else _type(parameter),
        required=False,
        nargs=-1 if parameter["many"] or _takes_words(entry, parameter) else 1,
        metavar=label if parameter["required"] else f"[{label}]",
        shell_complete=_complete_id if parameter["name"] == "id" else None,
    )


def _option(parameter: Parameter) -> click.Option:
    flag, default = flag_of(parameter), parameter["default"]
    if parameter["type"] == "boolean":
        both_ways = flag if default is False else f"{flag}/--no-{flag[2:]}"
        return click.Option([both_ways, parameter["name"]], is_flag=True, default=None, help=parameter["help"])
    return click.Option(
        [flag, parameter["name"]],
        type=_type(parameter),
        multiple=parameter["many"],
        required=parameter["required"],
        help=parameter["help"] + (f" Default: {default}." if default not in (None, "", []) else ""),
    )


def _request(entry: OperationEntry, values: dict[str, Any]) -> dict[str, Any]:
    """Only what was given, so that the daemon's defaults hold."""
    request: dict[str, Any] = {}
    for parameter in entry["parameters"]:
        value = values[parameter["name"]]
        if value is not None and value != ():
            value = " ".join(value) if _takes_words(entry, parameter) else value
            request[parameter["name"]] = _as_utf8(value, is_path=_is_path(parameter))
    return request


def _as_utf8(argument: Any, *, is_path: bool) -> Any:
    """Under the C locale, Python keeps an argument's non-ASCII bytes as surrogates."""
    if isinstance(argument, tuple):
        return [_as_utf8(item, is_path=is_path) for item in cast("tuple[Any, ...]", argument)]
    if not isinstance(argument, str):
        return argument
    try:
        return (daemons_spelling(argument) if is_path else argument).encode(errors="surrogateescape").decode()
    except UnicodeError as error:
        if is_path:
            raise BadInputError("That path's name is not UTF-8. Rename it, or choose another.") from error
        raise BadInputError("That text is not UTF-8, nor in your locale's encoding. Check LANG and LC_ALL.") from error


def _fill_from_stdin(entry: OperationEntry, request: dict[str, Any]) -> None:
    field = entry["stdin"]
    if field is None:
        return
    has_other_input = any(name in request for name in entry["positional"])
    if request.get(field) == "-" or (field not in request and not has_other_input and not sys.stdin.isatty()):
        piped = sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1)
        if len(piped) > MAX_REQUEST_BYTES:  # UTF-16 would shrink to fit, and its end be lost unseen
            raise BadInputError(f"The input is over {MAX_REQUEST_BYTES:,} bytes. Send less at a time.")
        try:
            request[field] = decode_saved(piped)
        except UnicodeDecodeError as error:
            raise BadInputError(f"The input is not UTF-8 or UTF-16 (byte {error.start}). Convert it.") from error


def _run_batch(entry: OperationEntry, request: dict[str, Any]) -> None:
    client = Client()
    for number, line in enumerate(_piped_lines(), start=1):
        if not line.strip():
            continue
        try:
            text = json.loads(line)
        except (ValueError, RecursionError):
            text = None
        if not isinstance(text, str):
            raise BadInputError(f'Line {number} is not a JSON string. Write each line like "which port?".')
        print_answer(client.call(entry["name"], request | {entry["positional"][0]: text}), as_json=True)


def _piped_lines() -> Iterator[str]:
    """Each as soon as it arrives, since a program may wait for one reply before it asks again."""
    encoding = unicode_encoding(cast("io.BufferedReader", sys.stdin.buffer).peek(4))
    try:
        yield from io.TextIOWrapper(sys.stdin.buffer, encoding)
    except UnicodeError as error:
        raise BadInputError("The input is not UTF-8 or UTF-16. Convert it.") from error


def _complete_id(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    """Pressing Tab starts no daemon, and has nowhere to show an error."""
    try:
        client = Client()
        if probe(Address.read(client.paths), timeout=1) != "up":
            return []
        answer = client.call("complete", {"command": ctx.command.name, "arguments": incomplete})
    except LoreError:
        return []
    return [printable(item["value"]) for item in answer.reply["items"]]
