"""Reading the user's config file into plain data. Free of pydantic, so that a client starts quickly."""

import re
import tomllib
from pathlib import Path
from typing import Any, cast

from .errors import SettingsError
from .limits import MAX_CONFIG_BYTES
from .text.decoding import decode_saved

# Causes that the parser's message leaves unsaid, and that are hard to see in an editor.
_SLIPS = (
    ("[\xa0\u200b\u202f\u3000]", "That line has a non-breaking or invisible space. Type it again."),
    ("[\u2018\u2019\u201c-\u201e]", "That line has curly quotes. Use straight ones."),
    (r'"[^"]*\\', "Put a path with backslashes in 'single quotes'."),
    (r"=\s*(True|False|TRUE|FALSE|[Yy]es|[Nn]o|[Oo]n|[Oo]ff)\s*$", "Write true or false, in lower case."),
)


def read_config(path: Path) -> dict[str, Any]:
    """The file's tables, with names in lower case and `-` read as `_`. A missing file is an empty one."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise SettingsError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Check that it is the right file.")
        return _fold_names(_parse(decode_saved(path.read_bytes()), path), path)
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 or UTF-16 (byte {error.start}). Save it as UTF-8.") from error
    except RecursionError as error:
        raise SettingsError(f"{path} is nested too deeply. Check that it is the right file.") from error
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        advice = next((advice for sign, advice in _SLIPS if re.search(sign, line)), "Correct that line.")
        raise SettingsError(f"{path} is not valid TOML: {error}. {advice}") from error


def _fold_names(value: Any, path: Path) -> Any:
    if isinstance(value, dict):
        table: dict[str, Any] = {}
        for name, item in cast("dict[str, Any]", value).items():
            folded = name.strip().lower().replace("-", "_")
            if folded in table:
                raise SettingsError(f"{path} has `{folded}` twice, spelt in two ways. Make them one.")
            table[folded] = _fold_names(item, path)
        return table
    if isinstance(value, list):
        return [_fold_names(item, path) for item in cast("list[Any]", value)]
    return value
