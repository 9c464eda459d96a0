"""Reading the user's config file into plain data. Free of pydantic, so that a client starts quickly."""

import tomllib
from pathlib import Path
from typing import Any, cast

from .errors import SettingsError
from .limits import MAX_CONFIG_BYTES
from .text import decode_saved


def read_config(path: Path) -> dict[str, Any]:
    """The file's tables, with names in lower case and `-` read as `_`. A missing file is an empty one."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise SettingsError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Check that it is the right file.")
        return _fold_names(tomllib.loads(decode_saved(path.read_bytes())), path)
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 or UTF-16 (byte {error.start}). Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    except RecursionError as error:
        raise SettingsError(f"{path} is nested too deeply. Check that it is the right file.") from error
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error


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
