"""What the hooks share: storing a live session's turns, and the background work that follows from it."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from ..core.clock import DAY
from ..core.errors import LoreError
from ..core.records.episode import Episode
from ..memory.handoff import handoff_id, record_handoff
from ..memory.journal.events import Change, Event
from ..memory.locality import made_with
from ..memory.store import Projection, Store
from ..memory.transcripts.filing import Tally, file_episodes
from ..memory.transcripts.steps import Transcript
from ..memory.transcripts.tail import Tails

log = logging.getLogger(__name__)

_FIRST_SESSION_KEY = "capture:first_session"
_OLD_HISTORY_SECONDS = 7 * DAY
_LOCKS = 64


class Capture(Projection):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.opened_at: dict[str, float] = {}
        """When each session that has not shut down started, by its id."""
        self.unended: Counter[str] = Counter()
        """For each Claude Code or Codex session, the number of prompts and compactions since a turn last ended."""
        self.began_in: dict[Path, Path] = {}
        """The working directory of each Claude Code or Codex transcript that has been looked at."""
        self._turns = [threading.Lock() for _ in range(_LOCKS)]
        self.missing_files: dict[Path, set[str]] = {}
        """The deleted files last seen in each work tree."""
        self.tails = Tails()
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.worker = store.worker("capture", self._run_jobs)

    def session_started(self, session_id: str, at: float) -> None:
        self.opened_at[session_id] = at
        if self.store.database.state(_FIRST_SESSION_KEY) is None:
            self.store.database.set_state(_FIRST_SESSION_KEY, at)

    def session_lock(self, session_id: str) -> threading.Lock:
        """A host's hook stops waiting at its deadline, so a session's next event may come while one is being stored."""
        return self._turns[hash(session_id) % len(self._turns)]

    def record_move(self, transcript: Transcript, leaf_id: str | None) -> None:
        """A move with /tree leaves no trace in the file until the next message."""
        self.store.database.set_state(f"leaf:{transcript.session_id}", [_messages_in(transcript), leaf_id])

    def leaf_of(self, transcript: Transcript) -> str | None:
        """Where /tree last moved to, if nothing was said since; otherwise empty, for the end of the file."""
        messages, leaf_id = self.store.database.state(f"leaf:{transcript.session_id}", [0, ""])
        return leaf_id if messages == _messages_in(transcript) else ""

    def later(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        self.worker.wake()

    def keep_live(self, episodes: Iterable[Episode], now: float) -> None:
        """Store turns that just happened, and queue them for consolidation."""
        file_episodes(self.store, episodes, Tally(), action="capture", now=now, on_new_text=self._queue_for_learning)

    def keep_found(self, episodes: Sequence[Episode], now: float) -> None:
        """Store turns from a session file. Recent turns lost in a crash are queued for learning; old history is not."""
        first_session: float = self.store.database.state(_FIRST_SESSION_KEY, time.time())
        recent = max(first_session, time.time() - _OLD_HISTORY_SECONDS)
        file_episodes(self.store, [each for each in episodes if each.at < recent], Tally(), action="import", now=now)
        self.keep_live([each for each in episodes if each.at >= recent], now)

    def rebuild(self) -> None:
        self.tails.clear()

    def apply(self, events: list[Event]) -> None:
        if removed := [event.memory_id for event in events if event.effect == "removed" and event.kind == "episode"]:
            self.later(partial(self._rewrite_handoffs, removed))

    def _queue_for_learning(self, _: Change, episode: Episode) -> None:
        self.store.journal.queue.add(episode, *made_with(self.store, episode))

    def _rewrite_handoffs(self, removed: list[str]) -> None:
        """So that a forgotten turn is not recalled by way of its session's handoff."""
        journal = self.store.journal
        bodies = (body for memory_id in removed for _, body in journal.history(memory_id))
        for session_id in {body.session_id for body in bodies if isinstance(body, Episode) and body.form == "turn"}:
            if journal.get(handoff_id(session_id)):
                record_handoff(self.store, session_id, time.time())

    def _run_jobs(self) -> None:
        while not self._jobs.empty() and not self.worker.stopping.is_set():
            try:
                self._jobs.get()()
            except (LoreError, OSError) as error:  # the next session's catch-up tries again
                log.warning("Background capture failed: %s", type(error).__name__)
                self.store.report("catch-up", str(error))


def _messages_in(transcript: Transcript) -> int:
    return sum(step.kind in ("user", "assistant") for step in transcript.steps)
