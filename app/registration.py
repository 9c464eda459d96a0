"""Whether Pi knows the bridge, and making it known."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

from ..core.errors import SettingsError
from ..core.files import read_record, write_atomically
from ..core.paths import agent_folder
from ..core.text.decoding import decode_saved

_NAME = "pi-lore"


def bridge_folder() -> Path:
    """`pi_lore/pi` in a wheel, and `.pi/package` in a checkout."""
    return Path(str(files("pi_lore.pi"))).resolve()


def registered_bridges() -> list[str]:
    """The packages in Pi's user settings that load a bridge."""
    return [source for package in _read_settings().get("packages", []) if _is_bridge(source := _source(package))]


def is_built_by_bridge() -> bool:
    """Whether this environment is one that a `pi install` built, and so has its own bridge."""
    return Path(sys.prefix).resolve().parent.name == _runtime_folder().name


def register() -> bool:
    """Have Pi load this install's bridge, and the bridge use this Python. False if Pi had it already."""
    bridge = bridge_folder()
    source = str(bridge / "pi-lore.ts" if bridge.name == "pi" else bridge.parent.parent)
    record = _runtime_folder() / "setup.json"
    settings = _read_settings()
    # An earlier install's entry would go on loading an older bridge.
    earlier = {read_record(record).get("source")} - {source}
    packages = [package for package in settings.get("packages", []) if _source(package) not in earlier]
    is_new = all(_local_path(_source(package)) != Path(source) for package in packages)
    wanted = [*packages, source] if is_new else packages
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        if wanted != settings.get("packages"):
            # Resolved, so that a settings file that is a link into someone's dotfiles stays one.
            text = json.dumps(settings | {"packages": wanted}, indent=2, ensure_ascii=False)
            write_atomically(_settings_file().resolve(), f"{text}\n")
        write_atomically(record, json.dumps({"source": source, "bridge": str(bridge), "python": sys.executable}))
    except OSError as error:
        raise SettingsError(f"Cannot write in {agent_folder()}: {error.strerror}. Make it writable.") from error
    return is_new


def _runtime_folder() -> Path:
    return agent_folder() / "lore-runtime"


def _settings_file() -> Path:
    return agent_folder() / "settings.json"


def _read_settings() -> dict[str, Any]:
    path = _settings_file()
    try:
        settings: Any = json.loads(decode_saved(path.read_bytes()).strip() or "{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"Pi's {path} cannot be read ({error}). Correct it and try again.") from error
    if not isinstance(settings, dict) or not isinstance(cast("dict[str, Any]", settings).get("packages", []), list):
        raise SettingsError(f"Pi's {path} must be a JSON object, with `packages` as a list. Correct it and try again.")
    return cast("dict[str, Any]", settings)


def _source(package: object) -> str:
    return str(cast("dict[str, Any]", package).get("source", "") if isinstance(package, dict) else package)


def _local_path(source: str) -> Path:
    """Pi takes a relative path from the folder of its settings."""
    expanded = Path.home() / source[2:] if source.startswith("~/") else source.removeprefix("file://")
    return (agent_folder() / expanded).resolve()


def _is_bridge(source: str) -> bool:
    path = _local_path(source)
    if path.exists():
        return path.parts[-3:-1] == ("pi_lore", "pi") or read_record(path / "package.json").get("name") == _NAME
    return not source.startswith(("/", ".", "~", "file:")) and _NAME in source
