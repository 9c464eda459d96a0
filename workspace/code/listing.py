"""The files of a work tree that may be indexed. A scan runs before every search, so it only asks for file times."""

import os
import stat
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...core.errors import BadInputError
from ...core.git.checkout import is_tracked_folder
from ...core.git.ignore import IGNORE_FILE, Rule, exclude_files, is_ignored, parse_rules
from ...core.settings.code import CodeSettings
from ...core.text import well_formed
from ...core.text.decoding import decode_saved
from .eligible import GENERATED_FOLDER_MARKS, SKIPPED_UNLESS_TRACKED, is_skipped_file, is_skipped_folder

ScanStamp = tuple[int, int, int] | None
"""Equal while a file is unchanged. None if it changed so lately that another write could leave its times the same."""

_Stat = Callable[..., os.stat_result]

_MISSING: ScanStamp = (0, 0, 0)
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_000_000_000


@dataclass(slots=True)
class _ScannedFolder:
    stamp: ScanStamp
    inherited: list[Rule]
    rules: list[Rule]
    ignore_stamp: ScanStamp
    files: list[str]
    folders: list[str]
    folders_if_tracked: list[str]


def _stamp(status: os.stat_result, now: int) -> ScanStamp:
    changed = status.st_ctime_ns
    if now - changed > _COARSE_TICK_NS:
        return changed, status.st_mtime_ns, status.st_size
    tick = _FINE_TICK_NS if changed % 10_000_000 else _COARSE_TICK_NS
    return None if abs(now - changed) < tick else (changed, status.st_mtime_ns, status.st_size)


def _stamp_of(path: str, now: int, look: _Stat = os.stat) -> ScanStamp:
    try:
        return _stamp(look(path), now)
    except OSError:
        return _MISSING


def _stat_by_name(root: Path, path: str, *, follow_symlinks: bool = True) -> os.stat_result:
    return (root / path).stat(follow_symlinks=follow_symlinks)


@contextmanager
def _stat_within(root: Path) -> Generator[_Stat]:
    """`os.stat` for paths from `root`. Where supported, `root` is kept open to save a lookup on each call."""
    try:
        opened = os.open(root, os.O_RDONLY | os.O_DIRECTORY) if os.stat in os.supports_dir_fd else None
        if opened is None:
            os.scandir(root).close()  # to fail as opening it would
    except OSError as error:
        raise BadInputError(f"{root} cannot be read: {error.strerror}. Go to a project's folder.") from error
    if opened is None:
        yield partial(_stat_by_name, root)
        return
    try:
        yield partial(os.stat, dir_fd=opened)
    finally:
        os.close(opened)


def _rules_in(path: Path, folder: str = "") -> list[Rule]:
    with suppress(OSError):
        if path.is_file():
            return parse_rules(decode_saved(path.read_bytes(), "replace"), folder)
    return []


class FileScanner:
    def __init__(self, root: Path, store_home: Path) -> None:
        self.is_cut_short = False
        self._root = root
        self._store_home = store_home
        self._exclude_files: list[Path] | None = None
        self._outer_stamps: object = None
        self._outer_rules: list[Rule] = []
        self._configured_rules: list[Rule] = []
        self._folders: dict[str, _ScannedFolder] = {}

    def scan(self, settings: CodeSettings) -> dict[str, ScanStamp]:
        """Paths are relative, with forward slashes. Shallow files come first."""
        with _stat_within(self._root) as look:
            return self._scan(settings, look)

    def _scan(self, settings: CodeSettings, look: _Stat) -> dict[str, ScanStamp]:
        now, most_bytes = time.time_ns(), settings.max_file_kb * 1024
        settled, is_regular = now - _COARSE_TICK_NS, stat.S_ISREG
        self._refresh_outer_rules(settings, now)
        files: dict[str, ScanStamp] = {}
        folders: dict[str, _ScannedFolder] = {}
        self.is_cut_short = False
        for name, folder in self._walk(look, now):
            folders[name] = folder
            for path in folder.files:
                try:
                    status = look(path, follow_symlinks=False)
                except OSError:
                    continue
                # No link is followed: what it leads to is either outside or indexed under its own name.
                if 0 < (size := status.st_size) <= most_bytes and is_regular(status.st_mode):
                    changed = status.st_ctime_ns  # the usual case of `_stamp`, without the call
                    files[path] = (changed, status.st_mtime_ns, size) if changed < settled else _stamp(status, now)
            if len(files) > settings.max_files:
                self.is_cut_short = True
                files = dict(list(files.items())[: settings.max_files])
                break
        self._folders = folders
        return files

    def _walk(self, look: _Stat, now: int) -> Iterator[tuple[str, _ScannedFolder]]:
        """Folders such as `vendor` come last, so that `max_files` cuts them before the project's own source."""
        first, last = [("", self._outer_rules)], list[tuple[str, list[Rule]]]()
        for queue in (first, last):
            for name, inherited in queue:
                folder = self._folder(name, inherited, look, now)
                if folder.folders:
                    queue.extend((inner, folder.rules) for inner in folder.folders)
                for inner in folder.folders_if_tracked:
                    if is_tracked_folder(self._root / inner):
                        last.append((inner, folder.rules))
                yield name, folder

    def _refresh_outer_rules(self, settings: CodeSettings, now: int) -> None:
        if self._exclude_files is None:
            self._exclude_files = exclude_files(self._root)
        stamps = [_stamp_of(str(path), now) for path in self._exclude_files]
        if None in stamps or (stamps, settings.ignore) != self._outer_stamps:
            self._outer_stamps = (stamps, settings.ignore)
            self._outer_rules = [rule for path in self._exclude_files for rule in _rules_in(path)]
            self._configured_rules = parse_rules("\n".join(settings.ignore))

    def _folder(self, name: str, inherited: list[Rule], look: _Stat, now: int) -> _ScannedFolder:
        stamp, known = _stamp_of(name or ".", now, look), self._folders.get(name)
        is_settled = known is not None and stamp is not None and known.stamp == stamp
        had_no_rules = known is not None and is_settled and known.ignore_stamp == _MISSING
        ignore_stamp = _MISSING if had_no_rules else _stamp_of(name + IGNORE_FILE, now, look)
        if known and known.inherited is inherited and ignore_stamp and known.ignore_stamp == ignore_stamp:
            if is_settled:
                return known
            rules = known.rules
        else:
            rules = _rules_in(self._root / name / IGNORE_FILE, name) + inherited
        absolute = self._root / name
        folder = _ScannedFolder(stamp, inherited, rules, ignore_stamp, [], [], [])
        try:
            with os.scandir(absolute) as listed:
                entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in listed)
        except OSError:  # gone or unreadable, so it has nothing to find
            return folder
        is_generated = any(entry in GENERATED_FOLDER_MARKS for entry, _ in entries)
        if name and (is_generated or absolute == self._store_home):
            return folder
        for entry, is_folder in entries:
            path = name + entry
            if (is_skipped_folder if is_folder else is_skipped_file)(entry) or well_formed(entry) != entry:
                continue
            if not any(is_ignored(some, path, is_folder=is_folder) for some in (rules, self._configured_rules)):
                folders = folder.folders_if_tracked if entry in SKIPPED_UNLESS_TRACKED else folder.folders
                (folders if is_folder else folder.files).append(f"{path}/" if is_folder else path)
        return folder
