"""Around a compaction: every turn is stored first, and the summary afterwards."""

import logging
from collections.abc import Generator
from contextlib import contextmanager

from ..consolidation.queue import Queue
from ..core.api.base import Done
from ..core.api.bridge import BeforeCompact, Compaction, SessionEvent
from ..core.errors import LoreError
from ..memory.call import Call
from ..memory.transcripts.echoes import without_echoes
from ..memory.transcripts.turns import turns_of
from ..workspace import checkpoints
from ..workspace.compression.conversation import summarise_for_compaction
from .session import store_session

log = logging.getLogger(__name__)


def before_compact(call: Call, event: BeforeCompact) -> Compaction:
    if call.is_excluded:
        return Compaction()
    if transcript := store_session(call, event):
        call.store.part(Queue).flush(transcript.session_id)
        # A checkpoint quotes the messages, and they do not say which of them memory was off for, or has forgotten.
        was_on = all(step.ok for step in transcript.steps if step.kind == "switch")
        if was_on and not any(call.store.journal.is_buried(turn.id) for turn in turns_of(transcript)):
            with _optional(call, "automatic checkpoint"):
                messages = without_echoes(list(event.messages), transcript.hidden)
                checkpoints.automatic(call, messages, without_echoes(event.previous_summary, transcript.hidden))
    # Only a model can follow the instructions given to /compact.
    if call.store.settings.compaction.summariser == "lore" and not event.instructions:
        with _optional(call, "compaction summary"):
            return Compaction(summary=summarise_for_compaction(event.messages, event.previous_summary) or None)
    return Compaction()


def after_compact(call: Call, event: SessionEvent) -> Done:
    store_session(call, event)
    return Done()


@contextmanager
def _optional(call: Call, step: str) -> Generator[None]:
    """A step that Pi can compact without. Its failure shows in status."""
    call.store.report(step, None)
    try:
        yield
    except Exception as error:
        log.exception("The %s failed", step)
        why = str(error) if isinstance(error, LoreError) else type(error).__name__
        call.store.report(step, f"The last {step} failed ({why}), and Pi compacted the session itself.")
