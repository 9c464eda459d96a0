"""One request in progress: the store, who is asking, and a way to tell them how it goes."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ..core.api.base import Caller
from ..core.clock import read_clock, zone_named
from ..core.errors import BadInputError
from ..core.limits import COMMAND_WAIT_SECONDS
from ..core.records.base import SHORT_ID_LENGTH
from ..core.records.memory import Memory
from ..core.records.project import Project
from .locality import SETTING, Locality, is_local
from .reader import Reader
from .store import Store


def _discard(event: dict[str, Any]) -> None:
    """For callers that do not listen."""


@dataclass
class Call:
    store: Store
    caller: Caller
    emit: Callable[[dict[str, Any]], None] = _discard
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set when the client has gone. Long work checks it between steps."""
    pace: Literal["command", "hook", "replay"] = "command"
    """A hook's host has a deadline. A replay has none, and must not depend on timing."""
    _project: Project | None = field(default=None, init=False, repr=False)

    @property
    def wait_limit(self) -> float | None:
        """Seconds to wait for the graph or the team's lessons before going on without them; None for no limit."""
        if self.pace == "hook":
            return self.store.settings.injection.deadline_ms / 1000 / 2
        return COMMAND_WAIT_SECONDS if self.pace == "command" else None

    @property
    def project(self) -> Project:
        """Not a `cached_property`. In Python 3.11 all instances share its lock, and this may wait for the journal's."""
        self._project = self._project or self.store.projects.of(Path(self.caller.cwd))
        return self._project

    @project.setter
    def project(self, project: Project) -> None:
        self._project = project

    @cached_property
    def owners(self) -> list[str]:
        """The owners whose memories this project can see."""
        return [owner for owner in self.store.journal.owners() if self.project.sees(owner)]

    @cached_property
    def memories(self) -> Reader:
        """What this caller may read. A model that does not say where it runs is taken to be hosted."""
        if not (self.caller.is_agent or self.caller.surface == "hook"):
            return Reader(self.store, "user", self.project)
        return Reader(self.store, "local model" if self.has_local_model else "hosted model", self.project)

    @cached_property
    def has_local_model(self) -> bool:
        model = self.caller.model
        if model is None or model.base_url:
            return model is not None and is_local(model)
        return Locality(self.store).is_local_model(model.provider, model.id)

    @cached_property
    def zone(self) -> tzinfo:
        return zone_named(self.caller.timezone)

    @cached_property
    def now(self) -> float:
        return self.clock()

    def clock(self) -> float:
        """Unlike `now`, it moves on during long work."""
        return read_clock(self.caller.now, self.zone)

    @property
    def actor(self) -> str:
        return "agent" if self.caller.is_agent else "user"

    @property
    def is_excluded(self) -> bool:
        return self.store.settings.excludes(Path(self.caller.cwd))

    def read(self, memory_id: str) -> Memory | None:
        """A memory that was asked for by its id. If it is withheld, the error says why."""
        memory = self.memories.get(memory_id)
        if memory_id in self.memories.withheld:
            raise BadInputError(
                f"{memory_id[:SHORT_ID_LENGTH]} was made with a local model, and is not shown to a hosted one. "
                f"The user can allow that with `{SETTING}`."
            )
        return memory

    def withheld(self) -> dict[str, str]:
        """The memories withheld from this request, without building a reader if it used none."""
        return self.memories.withheld if "memories" in vars(self) else {}

    @property
    def is_local_agent(self) -> bool:
        """Whether a local model wrote this request."""
        return self.caller.is_agent and self.has_local_model

    def loggable_query(self, query: str) -> str | None:
        """The query to store in the statistics: None for a local model's, since any model can read them."""
        return None if self.is_local_agent else query

    def progress(self, label: str, done: int, total: int) -> None:
        self.emit({"progress": {"label": label, "done": done, "total": total}})

    def say(self, text: str) -> None:
        """Tell the caller something before the reply is ready."""
        self.emit({"notice": {"text": text, "level": "info"}})
