"""A host's settings files, edited so that taking our entries out gives back the very bytes that were there."""

import codecs
import json
import os
import re
import stat
import tomllib
from pathlib import Path
from typing import Any, cast

from ...core.errors import SettingsError
from ...core.files import private_folder, write_atomically
from ...core.text.decoding import unicode_encoding
from . import json_text
from .json_text import JsonPath

_TOML_HEADER = re.compile(r"\s*\[.*\]\s*(?:#.*)?$")
_TOML_VALUE = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\[[^\]]*\]"""


class SettingsFile:
    """`blanks` holds what stood where we filled a blank file or an empty container. It is kept for the removal."""

    def __init__(self, path: Path, blanks: dict[str, str]) -> None:
        self.path, self.blanks = path, dict(blanks)
        try:
            self._saved = path.read_bytes()
        except FileNotFoundError:
            self._saved = None
        except OSError as error:
            raise self.refusal(f"cannot be read ({error.strerror})") from error
        data = self._saved or b""
        # The codec "utf-16" would write the file back in this machine's byte order.
        self._bom = codecs.BOM_UTF16_BE if data.startswith(codecs.BOM_UTF16_BE) else b""
        self._encoding = "utf-16-be" if self._bom else unicode_encoding(data)
        try:
            self.text = self._read = data.removeprefix(self._bom).decode(self._encoding)
        except UnicodeDecodeError as error:
            raise self.refusal(f"is not UTF-8 (byte {error.start})") from error

    @property
    def is_changed(self) -> bool:
        return self.text != self._read

    def refusal(self, problem: str) -> SettingsError:
        return SettingsError(f"{self.path} {problem}. Nothing was changed. Correct it and run this again.")

    def check_writable(self) -> None:
        """Checked first, because an atomic replace would succeed even on a read-only file."""
        real = self.path.resolve()
        folder = next(folder for folder in real.parents if folder.exists())
        is_locked = real.exists() and not (real.stat().st_mode & stat.S_IWUSR and os.access(real, os.W_OK))
        if self.is_changed and (is_locked or not os.access(folder, os.W_OK)):
            raise self.refusal("is read-only")

    def save(self) -> None:
        if not self.is_changed:
            return
        real = self.path.resolve()  # keep a symlink into someone's dotfiles intact
        try:
            if (real.read_bytes() if real.exists() else None) != self._saved:
                raise SettingsError(f"{self.path} was changed by another program just now. Run this again.")
            if not self.text and "file" not in self.blanks:
                real.unlink()
                return
            mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o600
            private_folder(real.parent)
            write_atomically(real, self._bom + self.text.encode(self._encoding))
            real.chmod(mode)
        except OSError as error:
            raise SettingsError(f"Cannot write {real}: {error.strerror}. Make it writable.") from error

    def _note_if_blank(self) -> None:
        if self._saved is not None and not self._read.strip():
            self.blanks["file"] = self._read


class JsonFile(SettingsFile):
    def get(self, place: JsonPath, kind: type[Any]) -> Any:
        """Empty if it is not there."""
        try:
            value: Any = json.loads(self.text if self.text.strip() else "{}")
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"is not valid JSON ({error})") from error
        for depth, key in enumerate(place):
            if not isinstance(value, dict):
                raise self.refusal(f"must have an object as {_name(place[:depth])}")
            if key not in value:
                return kind()
            value = cast("dict[Any, Any]", value)[key]
        if not isinstance(value, kind):
            raise self.refusal(f"must have {'a list' if kind is list else 'an object'} as {_name(place)}")
        return value

    def add(self, place: JsonPath, key: str | None, value: Any) -> None:
        """Add to the object at `place`, or with no key to the list there. Missing parents are created."""
        if not self.text.strip():
            self._note_if_blank()
            self.text = json_text.appended("{}\n", (), str(place[0]), _nested(place[1:], key, value))
        elif place and place[-1] not in self.get(place[:-1], dict):
            self.add(place[:-1], str(place[-1]), _nested((), key, value))
        else:
            if not self.get(place, list if key is None else dict):
                self.blanks[json.dumps(place)] = json_text.text_at(self.text, place)
            self.text = json_text.appended(self.text, place, key, value)

    def update(self, place: JsonPath, fields: dict[str, Any]) -> None:
        """In the object at `place`, whose other members stay."""
        held = json.loads(json_text.text_at(self.text, place))
        for key, value in fields.items():
            if key not in held:
                self.text = json_text.appended(self.text, place, key, value)
            elif held[key] != value:
                self.text = json_text.replaced(self.text, (*place, key), json.dumps(value, ensure_ascii=False))

    def remove(self, place: JsonPath) -> None:
        """Also removes any container left empty, unless it existed before our edit."""
        self.text, outer = json_text.removed(self.text, place), place[:-1]
        if json.loads(json_text.text_at(self.text, outer)):
            return
        if (blank := self.blanks.pop(json.dumps(outer), None)) is not None:
            self.text = json_text.replaced(self.text, outer, blank)
        elif outer:
            self.remove(outer)
        else:
            self.text = self.blanks.get("file", "")


class TomlFile(SettingsFile):
    """Tables are added at the end and removed line by line. The parser then confirms that nothing else changed."""

    def get(self, *names: str) -> dict[str, Any]:
        try:
            value: Any = tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"is not valid TOML ({error})") from error
        for name in names:
            if not isinstance(value := value.get(name, {}), dict):
                raise self.refusal(f"must have a table as `{name}`")
            value = cast("dict[str, Any]", value)
        return value

    def add(self, outer: str, name: str, table: dict[str, Any]) -> None:
        self._note_if_blank()
        newline = "\r\n" if "\r\n" in self.text else "\n"
        pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
        written = newline.join([f"[{outer}.{name}]", *pairs])
        # A last line with no ending is left with none, so that the removal can tell.
        text = self.text + newline * bool(self.text) + written + newline * (self.text[-1:] in ("", "\n"))
        self._become(text, outer, self.get(outer) | {name: table})

    def update(self, outer: str, name: str, fields: dict[str, Any]) -> None:
        """Replace existing string or list values. Each line with the key is tried until the result parses as wanted."""
        for key, value in fields.items():
            if (table := self.get(outer, name)).get(key) == value:
                continue
            wanted, written = self.get(outer) | {name: table | {key: value}}, json.dumps(value, ensure_ascii=False)
            places = re.finditer(rf"\b{key}\s*=\s*({_TOML_VALUE})", self.text)
            texts = (self.text[: found.start(1)] + written + self.text[found.end(1) :] for found in places)
            if (text := next((text for text in texts if self._means(text, outer, wanted)), None)) is None:
                raise self.refusal(f"should have `{key} = {written}` in [{outer}.{name}]")
            self.text = text

    def remove(self, outer: str, name: str) -> None:
        lines, is_ours = list[str](), False
        for line in re.findall(r".*\n|.+", self.text):
            if _TOML_HEADER.match(line):
                header = re.sub(r"[\s\"']", "", line)
                was_ours, is_ours = is_ours, header.startswith((f"[{outer}.{name}]", f"[{outer}.{name}."))
                if is_ours and not was_ours and lines and not lines[-1].strip():
                    lines.pop()
            if not is_ours or not line.strip() or line.lstrip().startswith("#"):
                lines.append(line)
        text = "".join(lines) if self.text.endswith("\n") or not is_ours else re.sub(r"\r?\n\Z", "", "".join(lines))
        others = {key: value for key, value in self.get(outer).items() if key != name}
        self._become(text if text.strip() else self.blanks.get("file", ""), outer, others)

    def _means(self, text: str, outer: str, wanted: dict[str, Any]) -> bool:
        try:
            return {outer: {}} | tomllib.loads(text) == self.get() | {outer: wanted}
        except ValueError:
            return False

    def _become(self, text: str, outer: str, wanted: dict[str, Any]) -> None:
        if not self._means(text, outer, wanted):
            raise self.refusal(f"writes `{outer}` inline, and this can only edit tables headed [{outer}.NAME]")
        self.text = text


def _nested(place: JsonPath, key: str | None, value: Any) -> Any:
    inner: Any = [value] if key is None else {key: value}
    for name in reversed(place):
        inner = {name: inner}
    return inner


def _name(place: JsonPath) -> str:
    return f"`{'.'.join(map(str, place))}`" if place else "its whole content"
