"""All the settings together."""

import unicodedata
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from ..errors import BadInputError
from ..paths import expand_home
from .capture import CaptureSettings
from .code import CodeSettings
from .compaction import CompactionSettings
from .embedding import EmbeddingSettings
from .forgetting import ForgettingSettings
from .injection import InjectionSettings
from .learning import LearningSettings
from .notes import NotesSettings
from .recall import RecallSettings
from .section import Section
from .tools import ToolSettings


class Settings(Section):
    """Settings that stand before any table."""

    home: str | None = None
    """The store's folder; by default `lore` in Pi's agent folder. A relative path starts at the project's root."""
    exclude: list[str] = []
    """Folders, or glob patterns for them, in which Pi neither stores nor recalls. Subfolders count."""
    idle_minutes: float = Field(default=15, gt=0)
    """The daemon exits after this long with no request and no Pi open."""
    weekly_backups: bool = True
    """Back the store up once a week, and keep the latest two."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """How much the daemon logs. No level logs prompts."""
    capture: CaptureSettings = CaptureSettings()
    injection: InjectionSettings = InjectionSettings()
    recall: RecallSettings = RecallSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    learning: LearningSettings = LearningSettings()
    forgetting: ForgettingSettings = ForgettingSettings()
    notes: NotesSettings = NotesSettings()
    code: CodeSettings = CodeSettings()
    compaction: CompactionSettings = CompactionSettings()
    tools: ToolSettings = ToolSettings()

    @field_validator("exclude")
    @classmethod
    def _usable_patterns(cls, patterns: list[str]) -> list[str]:
        """A stray space would keep a pattern from matching, and an empty one would match every folder."""
        kept = [pattern.strip() for pattern in patterns if pattern.strip()]
        try:
            for pattern in kept:
                expand_home(pattern)
        except BadInputError as error:
            raise ValueError(str(error)) from error
        return kept

    def excludes(self, folder: Path) -> bool:
        """Whether `exclude` covers `folder` or a folder above it."""
        if not self.exclude:
            return False
        patterns = [expand_home(pattern) for pattern in self.exclude]
        globs = {_composed(path.resolve() if path.is_absolute() else "*" / path) for path in patterns}
        folders = {_composed(path) for start in (folder, folder.resolve()) for path in (start, *start.parents)}
        return any(path == glob or fnmatch(path, glob) for path in folders for glob in globs)


def _composed(path: Path) -> str:
    """macOS names a folder with its accents as separate marks, and a keyboard types them joined."""
    return unicodedata.normalize("NFC", str(path))
