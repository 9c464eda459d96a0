"""The command and settings references, as Markdown."""

import inspect
import json
from collections.abc import Iterator
from typing import get_args

import click
from pydantic_core import to_jsonable_python

from ..core.field_docs import field_docs
from ..core.manifest import OperationEntry
from ..core.settings.root import Settings
from ..core.settings.section import Section
from .cli.commands import build_command
from .cli.main import local_command, local_names
from .help import GROUPS

_COMMANDS_HEAD = """# Commands

<!-- Written by `make generate` from the operation table. -->

Commands act on the project of the current folder. In a shell, each takes `--json`. In Pi, `/memory-NAME` and
`/memory NAME` take the same arguments but for `--json` and `--batch`, and text needs no quotes. An option that gives
a list, such as `--tags`, is repeated for each item.

Only in Pi: `/memory` opens the memory picker, `/rs` the session picker, and `/memory-off` and `/memory-on` switch
memory for this session.
"""
_SETTINGS_HEAD = """# Settings

<!-- Written by `make generate` from the settings' models. -->

Settings are read from `lore.toml` in Pi's agent folder (`~/.pi/agent`), and again whenever that file changes.
No file in a project can set them. While the file has an error, pi-lore reports it and neither stores nor recalls.

| Variable | Meaning |
|---|---|
| `PI_CODING_AGENT_DIR` | Pi's agent folder. |
| `PI_LORE_HOME` | The store's folder. It overrides `home`. |
| `PI_LORE_CACHE` | Where models are kept; by default the user's cache folder. |
| `PI_LORE_OFF` | Start Pi, Claude Code or Codex with memory off. |
| `PI_LORE_PYTHON` | An interpreter that has pi-lore installed, for the bridge to use. |
| `PI_LORE_MCP_TOKEN` | The token of [`serve`](mcp.md#http). |
| `PI_LORE_NOW` | An ISO time that fixes the clock, for tests and replays. |
"""


def commands_page(entries: list[OperationEntry]) -> str:
    by_name = {entry["name"]: entry for entry in entries if entry["cli"] or entry["slash"]}
    sections = [_COMMANDS_HEAD]
    commands = {*by_name, *local_names()}
    grouped = {title: [name for name in names if name in commands] for title, names in GROUPS.items()}
    links = (
        f"- **{title}:** {', '.join(f'[{name}](#{name})' for name in names)}\n" for title, names in grouped.items()
    )
    sections.append("".join(links))
    for name in sorted(commands):
        is_local = name in local_names()
        command = local_command(name) if is_local else build_command(by_name[name])
        usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
        entry = by_name.get(name)
        ways = [f"pi-lore {name}"] * bool(is_local or (entry and entry["cli"]))
        ways += [f"/memory-{name}"] * bool(entry and entry["slash"])
        lines = [f"## {name}", "", " or ".join(f"`{f'{way} {usage}'.strip()}`" for way in ways), ""]
        lines.append(inspect.cleandoc(command.help or ""))
        options = [p for p in command.params if isinstance(p, click.Option) and "--json" not in p.opts]
        if records := [record for p in options if (record := p.get_help_record(click.Context(command)))]:
            lines += ["", "| Option | Meaning |", "|---|---|"]
            lines += [_row(f"`{flag}`", meaning) for flag, meaning in records]
        sections.append("\n".join(lines) + "\n")
    return "\n".join(sections)


def settings_page() -> str:
    return "\n".join([_SETTINGS_HEAD, *_tables(Settings, "")])


def _tables(section: type[Section], path: str, is_list: bool = False) -> Iterator[str]:
    heading = (f"`[[{path}]]`" if is_list else f"`[{path}]`") if path else "General"
    lines = [
        f"## {heading}",
        "",
        (section.__doc__ or "").strip(),
        "",
        "| Setting | Default | Meaning |",
        "|---|---|---|",
    ]
    nested: list[str] = []
    docs = field_docs(section)
    for name, field in section.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        if inner := next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None):
            nested += _tables(inner, f"{path}.{name}".lstrip("."), is_list=bool(get_args(field.annotation)))
            continue
        default = None if field.is_required() else to_jsonable_python(field.get_default(call_default_factory=True))
        shown = "required" if field.is_required() else "unset" if default is None else f"`{json.dumps(default)}`"
        choices = ", ".join(f"`{choice}`" for choice in kinds if isinstance(choice, str))
        lines.append(_row(f"`{name}`", shown, f"{docs.get(name, '')}{f' One of {choices}.' if choices else ''}"))
    yield "\n".join(lines) + "\n"
    yield from nested


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
