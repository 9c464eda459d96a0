"""Git's answers about refs, config and the index, cached until a file they depend on changes, so they cost a `stat`.

Git is asked because only it knows every way of storing these: loose and packed refs, reftables, config includes.
"""

import logging
import os
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..files import Stamp, stamp_of
from . import GitError, run_git

log = logging.getLogger(__name__)

T = TypeVar("T")
_Watch = Callable[[Iterable[Path]], None]

_GIT_SECONDS = 2
_RETRY_SECONDS = 60
_MOST_ANSWERS = 2048
_USUAL_TRUNKS = ("main", "master", "trunk", "develop")
_ORIGIN = "refs/remotes/origin/"
_SUBMODULE_MODE = "160000"
_URL_KEY = re.compile(r"remote\.(.+)\.url")
_INCLUDE_KEY = re.compile(r"include\.path|includeif\..*\.path")
_PLAIN_URL = re.compile(r'^\s*\[remote "([^"\n]+)"\][^\[]*?^\s*url\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)


@dataclass(frozen=True)
class _Answer:
    value: Any
    stamps: dict[Path, Stamp]
    expires: float


_answers: dict[tuple[object, ...], _Answer] = {}


def head(root: Path, git_dir: Path, common_dir: Path) -> tuple[str, str]:
    """The branch and the commit. Either may be empty. Both are empty if git is missing or refuses the repository."""

    def ask(watch: _Watch) -> tuple[str, str]:
        watch([git_dir / "HEAD", *_ref_stores(git_dir), *_ref_stores(common_dir)])
        ref = _ask(root, "symbolic-ref", "--quiet", "HEAD")
        watch([common_dir / ref] if ref else [])
        return ref.removeprefix("refs/heads/"), _ask(root, "rev-parse", "--quiet", "--verify", "HEAD")

    return _cached(("head", root, git_dir), ask, lambda _: ("", ""))


def trunk_refs(root: Path, common_dir: Path) -> list[str]:
    """The refs that work is merged into: the remote's default branch first, then those with the usual names."""

    def ask(watch: _Watch) -> list[str]:
        watch([common_dir / f"{_ORIGIN}HEAD", *_ref_stores(common_dir)])
        default = _ask(root, "symbolic-ref", "--quiet", f"{_ORIGIN}HEAD").removeprefix(_ORIGIN)
        names = dict.fromkeys(filter(None, (default, *_USUAL_TRUNKS)))
        refs = [f"{place}{name}" for name in names for place in ("refs/heads/", _ORIGIN)]
        watch(common_dir / ref for ref in refs)
        found = _ask(root, "for-each-ref", "--format=%(refname)", *refs).split("\n")
        return [ref for ref in refs if ref in found]

    return _cached(("trunks", root, common_dir), ask, lambda _: list[str]())


def tips(root: Path, common_dir: Path, refs: tuple[str, ...]) -> list[str]:
    """The commits of the `refs` that exist."""

    def ask(watch: _Watch) -> list[str]:
        watch([*(common_dir / ref for ref in refs), *_ref_stores(common_dir)])
        found = (_ask(root, "rev-parse", "--quiet", "--verify", ref) for ref in refs)
        return list(dict.fromkeys(filter(None, found)))

    return _cached(("tips", root, common_dir, refs), ask, lambda _: list[str]())


def tracked_folders(root: Path, git_dir: Path) -> frozenset[str]:
    """Each folder in which git tracks something, at any depth, and each submodule. Paths are from `root`."""

    def ask(watch: _Watch) -> frozenset[str]:
        watch([git_dir / "index"])
        folders: set[str] = set()
        for entry in _ask(root, "ls-files", "--stage", "-z").split("\0"):
            path = entry.partition("\t")[2]
            folder = path if entry.startswith(_SUBMODULE_MODE) else path.rpartition("/")[0]
            while folder and folder not in folders:
                folders.add(folder)
                folder = folder.rpartition("/")[0]
        return frozenset(folders)

    return _cached(("tracked folders", root, git_dir), ask, lambda last: last or frozenset[str]())


def remote_urls(root: Path, common_dir: Path) -> dict[str, str]:
    """The first URL of each remote, as written in the repository's config or a file that it includes."""
    config = common_dir / "config"

    def ask(watch: _Watch) -> dict[str, str]:
        watch([config])
        urls: dict[str, str] = {}
        for key, value in _config(root, watch, "--file", str(config)):
            if remote := _URL_KEY.fullmatch(key):
                urls.setdefault(remote[1], value)
        return urls

    def without_git(last: dict[str, str] | None) -> dict[str, str]:
        """A checkout that seemed to have lost its remote would leave its project, and take memories with it."""
        try:
            return (last or {}) | dict(_PLAIN_URL.findall(os.fsdecode(config.read_bytes())))
        except OSError:
            return last or {}

    return _cached(("remotes", root, common_dir), ask, without_git)


def expanded_url(root: Path, url: str) -> str:
    """With `url.<base>.insteadOf` applied."""
    home = Path.home()

    def ask(watch: _Watch) -> str:
        watch([home / ".gitconfig", users_config_folder() / "config"])
        _config(root, watch)
        return _ask(root, "ls-remote", "--get-url", "--", url)

    return _cached(("url", root, url, home), ask, lambda last: last or url)


def users_config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"


def _cached(key: tuple[object, ...], ask: Callable[[_Watch], T], instead: Callable[[T | None], T]) -> T:
    """`ask` must watch a file before running the git command that reads it, or a change in between is missed."""
    known, now = _answers.get(key), time.monotonic()
    if known and now < known.expires and all(stamp_of(path) == stamp for path, stamp in known.stamps.items()):
        return known.value
    stamps: dict[Path, Stamp] = {}

    def watch(paths: Iterable[Path]) -> None:
        stamps.update({path: stamp_of(path) for path in paths if path not in stamps})

    try:
        answer = _Answer(ask(watch), stamps, float("inf"))
    except GitError as error:  # memory works without git
        log.warning("Could not ask git for %s: %s", key[0], error)
        answer = _Answer(instead(known.value if known else None), stamps, now + _RETRY_SECONDS)
    if len(_answers) >= _MOST_ANSWERS:
        _answers.clear()
    _answers[key] = answer
    return answer.value


def _ask(root: Path, *arguments: str) -> str:
    # The ceiling stops git from falling back to an enclosing repository when this one is damaged.
    env = {**os.environ, "GIT_CEILING_DIRECTORIES": str(root.parent)}
    done = run_git(root, *arguments, env=env, timeout=_GIT_SECONDS, check=False)
    if done.returncode not in (0, 1):  # 1 is "there is none"
        raise GitError(f"git {arguments[0]} ended with status {done.returncode}. Run `git status` there to see why.")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _ref_stores(git_dir: Path) -> list[Path]:
    """Where refs are besides their own files. Each change to a reftable replaces its list of tables."""
    return [git_dir / "packed-refs", git_dir / "reftable" / "tables.list"]


def _config(root: Path, watch: _Watch, *source: str) -> list[tuple[str, str]]:
    """Keys and values. The files that they came from are watched, and so are includes that are empty or missing."""
    fields = _ask(root, "config", *source, "--includes", "--null", "--show-origin", "--list").split("\0")
    settings: list[tuple[str, str]] = []
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        (key, _, value), (kind, _, file) = setting.partition("\n"), origin.partition(":")
        settings.append((key, value))
        if kind == "file":
            watch([root / file])
            if _INCLUDE_KEY.fullmatch(key):
                watch([(root / file).parent / os.path.expanduser(value)])  # noqa: PTH111 (~nobody)
    return settings
