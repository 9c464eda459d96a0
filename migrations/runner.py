"""Bring a store to the current format.

`schema-version.json` holds one number for each part. A part's steps are the modules `step_NNN_*` in its package.
A crash may fall between a step and its record, so every step is safe to repeat.
"""

import importlib
import json
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, cast, get_args

from ..core.errors import StoreError
from ..core.files import write_atomically

Part = Literal["journal", "episodes", "features", "graph"]
PARTS: tuple[Part, ...] = get_args(Part)


def step_names(part: Part) -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).with_name(part))])
    return sorted(module.name for module in modules if module.name.startswith("step_"))


def load_step(part: Part, name: str) -> Callable[[Any], None]:
    return importlib.import_module(f".{part}.{name}", __package__).migrate


def recorded_versions(record: Path) -> dict[str, int]:
    try:
        versions = json.loads(record.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        versions = None
    if not isinstance(versions, dict) or not all(isinstance(n, int) for n in cast("dict[str, Any]", versions).values()):
        raise StoreError(f"{record} is damaged. If this version of pi-lore wrote the store, delete that file.")
    return cast("dict[str, int]", versions)


def is_current(record: Path, part: Part) -> bool:
    return recorded_versions(record).get(part, 0) >= len(step_names(part))


def refuse_if_newer(record: Path) -> None:
    """Call before anything in the store is opened or written."""
    known: dict[str, int] = {part: len(step_names(part)) for part in PARTS}
    for part, version in recorded_versions(record).items():
        if version > known.get(part, 0):
            raise StoreError(
                f"The store in {record.parent} was written by a newer pi-lore ({part} format {version}; this one "
                f"reads up to {known.get(part, 0)}). It was left untouched. Update pi-lore."
            )


def migrate(record: Path, part: Part, connection: Any, *, is_new: bool, back_up: Callable[[], object]) -> None:
    """Run the steps that `part` lacks, after a backup. A new or rebuilt part takes them all and needs none."""
    done = 0 if is_new else recorded_versions(record).get(part, 0)
    pending = step_names(part)[done:]
    if pending and done:
        back_up()
    for number, name in enumerate(pending, start=done + 1):
        load_step(part, name)(connection)
        record_version(record, part, number)


def record_version(record: Path, part: Part, version: int) -> None:
    write_atomically(record, json.dumps(recorded_versions(record) | {part: version}, indent=2, sort_keys=True) + "\n")
