"""The one way to read a transcript, for capture, import and session search. Files are never changed."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, FileIO
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from ...core.errors import BadInputError
from ...core.files import stamp_of
from . import claude_code, codex, pi
from .claude_code_files import agent_type, others_with_entry, session_above
from .codex_files import earlier_parts, older_session
from .echoes import hide_echoes
from .hook_marks import apply_marks
from .lines import json_lines
from .steps import Json, Parser, Transcript
from .subagents import mark_subagent

_FORMATS = {
    "pi": (pi.recognises, pi.PiParser),
    "claude-code": (claude_code.recognises, claude_code.ClaudeCodeParser),
    "codex": (codex.recognises, codex.CodexParser),
}
_ENTRIES_TO_RECOGNISE = 200
_BUFFER_BYTES = 2**18
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
SUFFIXES = (".jsonl", ".jsonl.zst")


class NotATranscriptError(BadInputError):
    """The message is a reason that reads well after the file's name."""


def read_transcript(path: Path) -> Transcript:
    """A transcript of any known format. Raises `NotATranscriptError` or `OSError`."""
    return _with_kin(_read_alone(path), path)


def parse_transcript(file: "BufferedReader[Any]", path: Path) -> Parser:
    """The parser of the file's format, having read all of it. `apply_parents` and `make_safe` are still to be done."""
    transcript = Transcript("")
    entries = json_lines(file, transcript.skipped)
    head: list[tuple[int, Json]] = []
    for offset, entry in islice(entries, _ENTRIES_TO_RECOGNISE):
        head.append((offset, entry))
        for source, (recognises, kind) in _FORMATS.items():
            if recognises(entry):
                transcript.source = source
                agent = agent_type(path) if source == "claude-code" else ""
                transcript.is_side_session, transcript.is_forked_agent = bool(agent), agent == "fork"
                parser = kind(transcript)
                parser.read(chain(_before(path, transcript), head, entries))
                return parser
    if head or transcript.skipped:
        raise NotATranscriptError("not a Pi, Claude Code or Codex transcript (one JSON object a line)")
    raise NotATranscriptError("file is empty")


def apply_parents(transcript: Transcript, path: Path) -> bool:
    """Add what its parent sessions imply: private phrases and off spans. True for a sub-agent's transcript."""
    if transcript.source == "pi":
        return mark_subagent(transcript, path)
    _inherit(transcript, path)
    _inherit_compacted(transcript, path)
    return transcript.is_side_session or bool(transcript.started_by)


def make_safe(transcript: Transcript) -> None:
    """Apply what the hooks noted of the session, and hide what repeats private text."""
    if transcript.source != "pi":
        apply_marks(transcript)
    hide_echoes(transcript)


def _with_kin(transcript: Transcript, path: Path) -> Transcript:
    apply_parents(transcript, path)
    make_safe(transcript)
    return transcript


def _read_alone(path: Path) -> Transcript:
    with unpacked(path) as file:
        parser = parse_transcript(file, path)
    for step in parser.untyped():
        step.mark_untyped()
    return parser.transcript


def _before(path: Path, transcript: Transcript) -> Iterator[tuple[int, Json]]:
    for part in earlier_parts(path):
        transcript.relatives[part] = stamp_of(part)
        with unpacked(part) as file:
            yield from json_lines(file, transcript.skipped)


def _inherit(transcript: Transcript, path: Path) -> None:
    """Take the parent's private phrases, which a fork or sub-agent may repeat. A sub-agent takes its off spans too."""
    starter = older_session(transcript.started_by, path) or session_above(transcript.started_by, path)
    for file in filter(None, {starter, older_session(transcript.copied_from, path)}):
        transcript.relatives[file] = stamp_of(file)
        try:
            parent = read_transcript(file)
        except (OSError, NotATranscriptError):
            transcript.skipped["parent session cannot be read"] += 1
            continue
        transcript.hidden.update(parent.hidden)
        transcript.relatives |= parent.relatives
        transcript.parent_off += parent.parent_off if file == starter else []


def _inherit_compacted(transcript: Transcript, path: Path) -> None:
    """Find a Claude Code fork's unnamed parent, the session with turns before the same summary, and inherit from it."""
    if (summary := transcript.first_summary) is None:
        return
    for file in others_with_entry(summary.id, summary.written, path):
        with suppress(OSError, NotATranscriptError):
            stamp, other = stamp_of(file), _read_alone(file)
            began_earlier = not other.first_summary or other.first_summary.written < summary.written
            if began_earlier and any(step.id == summary.id for step in other.steps):
                transcript.hidden.update(_with_kin(other, file).hidden)
                transcript.relatives |= {file: stamp} | other.relatives
                return


@contextmanager
def unpacked(path: Path) -> "Generator[BufferedReader[Any]]":
    """Codex packs its older rollouts with Zstandard."""
    with BufferedReader(FileIO(path), _BUFFER_BYTES) as file:
        if not file.peek(4).startswith(_ZSTANDARD):
            yield file
            return
        import pyarrow  # slow to load, and seldom needed here

        try:
            with BufferedReader(cast("Any", pyarrow).CompressedInputStream(file, "zstd"), _BUFFER_BYTES) as stream:
                yield stream
        except OSError as error:
            raise NotATranscriptError("compressed file is damaged or half written") from error


def read_pi_header(path: Path) -> Transcript | None:
    """A Pi session without its steps, or None for any other file."""
    transcript = Transcript("pi")
    with path.open("rb") as file:
        _, header = next(json_lines(file, transcript.skipped), (0, dict[str, object]()))
    if header.get("type") != "session":
        return None
    pi.read_header(header, transcript)
    return transcript


def read_host_header(path: Path) -> Transcript | None:
    """The start of a Claude Code or Codex session, up to its folder. None for a side session or any other file."""
    transcript = Transcript("")
    with unpacked(path) as file:
        for line in islice(json_lines(file, transcript.skipped), _ENTRIES_TO_RECOGNISE):
            for source, (recognises, kind) in _FORMATS.items():
                if source != "pi" and recognises(line[1]):
                    transcript.source = source
                    kind(transcript).read([line])
            if transcript.cwd:
                return None if transcript.is_side_session else transcript
    return None


def read_pi_from(path: Path, offset: int) -> Transcript:
    """The part of a Pi session that starts at a step's `offset`, without what its tools answered."""
    transcript = Transcript("pi")
    with BufferedReader(FileIO(path), _BUFFER_BYTES) as file:
        pi.PiParser(transcript).read(json_lines(file, transcript.skipped, offset, pi.without_tool_output))
    hide_echoes(transcript)
    return transcript


def read_pi_entries(entries: Iterable[Json], session_id: str, cwd: str) -> Transcript:
    """Entries that a running Pi sent."""
    transcript = Transcript("pi", session_id, cwd)
    pi.PiParser(transcript).read((0, entry) for entry in entries)
    hide_echoes(transcript)
    return transcript
