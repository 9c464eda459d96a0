"""Around a compaction: every turn is stored first, and the summary afterwards."""

import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager

from ..core.api.base import Done
from ..core.api.bridge import BeforeCompact, Compaction, SessionEntry, SessionEvent
from ..core.errors import LoreError
from ..memory.call import Call
from ..memory.transcripts.echoes import without_echoes
from ..memory.transcripts.tools import calls_in
from ..memory.transcripts.turns import Turn, turns_of
from ..workspace import checkpoints
from ..workspace.compression.conversation import summarise_for_compaction
from .session import store_session

log = logging.getLogger(__name__)


def before_compact(call: Call, event: BeforeCompact) -> Compaction:
    if call.is_excluded:
        return Compaction()
    keep_before_compaction(call, event)
    # Only a model can follow the instructions given to /compact.
    if call.store.settings.compaction.summariser == "lore" and not event.instructions:
        with _optional(call, "compaction summary"):
            return Compaction(summary=summarise_for_compaction(event.messages, event.previous_summary) or None)
    return Compaction()


def keep_before_compaction(call: Call, event: BeforeCompact) -> None:
    """Store every turn, release them for learning, and save a checkpoint."""
    if transcript := store_session(call, event):
        call.store.journal.queue.flush(transcript.session_id)
        # A checkpoint quotes raw messages, so skip it if memory was ever off or a turn has been forgotten.
        was_on = not transcript.parent_off and all(step.ok for step in transcript.steps if step.kind == "switch")
        turns = turns_of(transcript)
        if was_on and not any(call.store.journal.has_tombstone(turn.id) for turn in turns):
            with _optional(call, "automatic checkpoint"):
                given = list(event.messages) if transcript.source == "pi" else list(_as_messages(turns))
                messages = without_echoes(given, transcript.hidden)
                checkpoints.automatic(call, messages, without_echoes(event.previous_summary, transcript.hidden))


def _as_messages(turns: list[Turn]) -> Iterator[SessionEntry]:
    """Another host's turns, in the form in which Pi sends what it is about to summarise."""
    for turn in (turn for turn in turns if not turn.is_abandoned):
        for step in turn.steps:
            if step.kind == "assistant" or (step.kind == "user" and step.origin == "user"):
                yield {"role": step.kind, "content": step.text}
        for used, result in calls_in(turn.steps):
            asked = {"type": "toolCall", "id": used.id, "name": used.name, "arguments": used.arguments}
            yield {"role": "assistant", "content": [asked]}
            if result:
                answered = {"toolCallId": used.id, "isError": not result.ok}
                yield {"role": "toolResult", "content": result.text, **answered}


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
        call.store.report(step, f"The last {step} failed ({why}), and the session was compacted without it.")
