"""The files in `.pi/lore/`: finding, reading and writing them. Nothing here needs a store."""

import os
import re
import secrets
from datetime import date
from pathlib import Path
from typing import Any, cast, get_args

from ...core.errors import BadInputError
from ...core.records.base import hash_id
from ...core.records.fact import MAX_VALUE_CHARS, Fact, FactKind, Origin
from ...core.records.lesson import Cues
from ...core.records.note import Note
from ...core.text import one_line, well_formed
from ...core.text.terms import plain
from ..facts.entities import THE_PROJECT
from ..notes.front_matter import BrokenFileError, Document, parse_document, read_time, render_document
from ..notes.note_file import read_cues, read_flag, read_text

FOLDER = ".pi/lore"
MAX_TEXT_CHARS = 2000
_MAX_FILE_BYTES = 50_000
_SUFFIXES = (".md", ".markdown", ".txt")
_NAME_WORDS = 6
_PATH_IN_TEXT = re.compile(r"(?<![\w./:@~-])(?:\./)?((?:[\w.-]+/)+(?:[\w.-]*\w)?|[\w-]+\.\w+)")
# Surely a path, even once its file has gone. A dot in the first part would make it a web address.
_FILE_IN_FOLDER = re.compile(r"[\w-]+/(?:[\w.-]+/)*[\w-]+\.[a-z]{1,5}")
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)


def lessons_folder(root: Path) -> Path:
    folder = root / FOLDER
    if folder.is_symlink() or folder.parent.is_symlink():
        raise BadInputError(f"{FOLDER} is reached by a symbolic link, which could lead anywhere. Make it a folder.")
    return folder


def lesson_paths(root: Path) -> tuple[list[str], list[Path]]:
    """The files, from the top of the repository, and the folders that were looked in."""
    paths: list[str] = []
    folders: list[Path] = []
    for folder, subfolders, names in os.walk(lessons_folder(root)):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        folders.append(Path(folder))
        prefix = Path(folder).relative_to(root).as_posix()
        wanted = (name for name in names if name.lower().endswith(_SUFFIXES) and not name.startswith("."))
        paths += (f"{prefix}/{name}" for name in wanted if name.lower() != "readme.md")
    return sorted(paths), folders


def read_file(root: Path, path: str) -> bytes:
    file = root / path
    if file.is_symlink() or not file.is_file():
        raise BrokenFileError("is a link, or no plain file. Write the lesson in the file itself.")
    try:
        with file.open("rb") as opened:
            return opened.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BrokenFileError(f"cannot be read ({error.strerror}). Check its permissions.") from error


def parse_lesson(root: Path, path: str, content: bytes, owner: str = "") -> Fact:
    """With no date in the file, `at` is 0."""
    document = parse_document(content) if len(content) <= _MAX_FILE_BYTES else None
    if document is None or len(document.body) > MAX_TEXT_CHARS:
        raise BrokenFileError(f"has over {MAX_TEXT_CHARS:,} characters. Split it, one lesson to a file.")
    if not (text := well_formed(document.body.strip())):
        raise BrokenFileError("has no text. Write the lesson in it, or delete it.")
    if _CONFLICT_MARKER.search(text):
        raise BrokenFileError("has an unresolved merge conflict. Resolve it.")
    if misplaced := next((sort for sort in Cues.model_fields if document.get(sort)), ""):
        raise BrokenFileError(f"has `{misplaced}` outside `cues`. Indent it under a line `cues:`.")
    cues, kind = read_cues(document.get("cues")), read_text(document, "kind").lower()
    files = [cue.replace("\\", "/").removeprefix("./") for cue in cues.files] or _PATH_IN_TEXT.findall(text)
    files = [
        _as_cue(root, cue) for cue in files if cues.files or _FILE_IN_FOLDER.fullmatch(cue) or _is_there(root, cue)
    ]
    cues = cues.model_copy(update={"files": tuple(dict.fromkeys(files))})
    category = cast("FactKind", kind if kind in get_args(FactKind) else "pitfall" if files else "pattern")
    subject, attribute, value = (read_text(document, key) for key in ("subject", "attribute", "value"))
    has_slot = all((subject, attribute, value))
    # A lesson with no cues would never be shown, so by default it is a standing rule.
    is_standing = read_flag(document, "standing") if document.get("standing") is not None else not cues
    return Fact(
        id=hash_id(owner, path),
        owner=owner,
        at=read_time(document, "date") or 0,
        category=category,
        text=text,
        why=one_line(read_text(document, "why"), MAX_TEXT_CHARS),
        cues=cues,
        standing=is_standing,
        subject=subject if has_slot else THE_PROJECT,
        attribute=attribute if has_slot else category,
        value=(value if has_slot else text)[:MAX_VALUE_CHARS],
        additive=not has_slot or read_flag(document, "additive"),
        rejected=read_flag(document, "rejected"),
        evidence=(),
        team=Origin(path=well_formed(path), author=one_line(read_text(document, "author"), 60)),
    )


def _is_there(root: Path, path: str) -> bool:
    return ".." not in path and os.path.lexists(root / path)


def _as_cue(root: Path, path: str) -> str:
    """People leave out the slash after a folder, and put one in front, as in `.gitignore`."""
    path = path[1:] if path.startswith("/") and path[1:] and _is_there(root, path[1:]) else path
    return f"{path}/" if not path.endswith("/") and os.path.isdir(root / path) else path  # noqa: PTH112 (never raises)


def write_lesson(root: Path, lesson: Fact | Note, author: str, today: str) -> str:
    """Write the lesson and return its path. A random suffix keeps two people from adding the same file."""
    fields: dict[str, Any] = {
        "kind": lesson.category,
        "why": lesson.why,
        "cues": lesson.cues.model_dump(mode="json", exclude_defaults=True),
    }
    if isinstance(lesson, Fact) and lesson.has_slot:
        fields |= {"subject": lesson.subject, "attribute": lesson.attribute, "value": lesson.value}
        fields |= {"additive": lesson.additive}
    fields |= {
        "rejected": isinstance(lesson, Fact) and lesson.rejected,
        "author": author,
        "date": date.fromisoformat(today),
    }
    is_standing = lesson.standing or lesson.category == "preference" or (isinstance(lesson, Note) and not lesson.cues)
    fields = {key: value for key, value in fields.items() if value} | {"standing": is_standing}
    words = re.findall(r"[a-z0-9]{1,16}", plain(lesson.text))[:_NAME_WORDS]  # ASCII, for every teammate's disk
    path = f"{FOLDER}/{'-'.join(words or ['lesson'])}-{secrets.token_hex(4)}.md"
    lessons_folder(root).mkdir(parents=True, exist_ok=True)
    with (root / path).open("xb") as file:
        file.write(render_document(Document(fields, lesson.text)))
    return path


def read_all(root: Path) -> tuple[list[Fact], list[str]]:
    """The lessons, and a sentence for each file that is broken."""
    lessons: list[Fact] = []
    broken: list[str] = []
    for path in lesson_paths(root)[0]:
        try:
            lessons.append(parse_lesson(root, path, read_file(root, path)))
        except BrokenFileError as error:
            broken.append(f"{well_formed(path)} {error}")
    return lessons, broken
