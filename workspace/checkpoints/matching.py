"""Matching a prompt or query to a checkpoint."""

import re
from collections.abc import Sequence

from ...core.api.checkpoints import Checkpoint
from ...core.text.sentences import sentences_and_breaks
from ...core.text.stop_words import FILLER
from ...core.text.terms import simple_words, terms, terms_of_word
from ...memory.call import Call
from .storage import Checkpoints

_CONTINUES = re.compile(
    r"(?i)(?:^|[.!?,:]\s+|\b(?:let'?s|let us|please|can you|can we|could you|want to|like to|ok|okay|now|and)\s+)"
    r"(?:continue|resume|carry on|keep going|keep working|pick (?:\w+ )?(?:back )?up|finish(?: up)?|(?:get|go) back to|"
    r"back to)\b|\bwhere (?:were we|was i|(?:did )?(?:we|i|you) (?:left|leave|stop))|\b(?:last|latest) checkpoint"
)
_RESUMING = """
checkpoint earlier finish latest pick previous restore resume session started stopped task today week yesterday
monday tuesday wednesday thursday friday saturday sunday
"""
_NO_TASK = FILLER | frozenset(_RESUMING.split())
# Generic task words. A match on these alone does not count if the query has a more specific word.
_GENERAL = frozenset(
    terms("add bug change code feature file fix issue migrate new page refactor review test update write")
)
_PROMPT_CHARS = 600


def _topics(text: str) -> set[str]:
    return {term for word in simple_words(text) if word not in _NO_TASK for term in terms_of_word(word)}


def best_match(checkpoints: Sequence[Checkpoint], words: str, branch: str) -> Checkpoint | None:
    """The newest checkpoint of the task that `words` name. If they name none, the newest, on this branch if any is."""
    wanted = _topics(words)
    if not wanted:
        here = [checkpoint for checkpoint in checkpoints if checkpoint.git and checkpoint.git.branch == branch]
        return next(iter(here or checkpoints), None)

    def shared(checkpoint: Checkpoint) -> int:
        named = wanted & _topics(f"{checkpoint.id} {checkpoint.description}")
        detailed = wanted & _topics(" ".join([checkpoint.next_step, *checkpoint.files]))
        if named <= _GENERAL and (wanted - detailed) - _GENERAL:
            return 0
        return len(named) if len(named | detailed) >= min(2, len(wanted) / 2) else 0

    best = max(checkpoints, key=shared, default=None)
    return best if best and shared(best) else None


def latest_for_prompt(call: Call, prompt: str) -> Checkpoint | None:
    """The checkpoint to continue from, if a session's first prompt asks to continue."""
    opening = prompt[:_PROMPT_CHARS].strip().replace("’", "'")
    if not (asked := _CONTINUES.search(opening)):
        return None
    before = sentences_and_breaks(opening[: asked.end()])[-1]
    after = sentences_and_breaks(opening[asked.end() :])[0]
    checkpoints = call.store.part(Checkpoints).of(call.memories, call.project.id, call.now)
    sentence = f"{before} {after}"
    return best_match(checkpoints, sentence if _topics(sentence) else opening[: asked.end()], call.project.branch)
