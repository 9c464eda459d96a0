"""Decisions that take two turns: the assistant proposes, and the user says yes or no."""

import re
from dataclasses import dataclass

from ...core.records.episode import Episode
from . import wording
from .grounding import denies, share, supports, terms
from .reading import Reading
from .voices import Passage, find_quote, own_sentences, plain, sentences

_ALTERNATIVES = re.compile(r" or (?!not\b)")
_LIST_ITEM = re.compile(r"[-*] |\d+[.)] ")


@dataclass(frozen=True)
class Exchange:
    proposal: Passage
    answer: Passage
    accepted: bool


def find_exchange(passage: Passage, proposed: str, wanted: set[str], reading: Reading) -> Exchange | None:
    """The exchange that `passage` is one half of, whichever half the model quoted."""
    if passage.voice == "assistant":
        earlier, later = passage.episode, reading.after(passage.episode)
    elif passage.voice == "user":
        earlier, later = reading.before(passage.episode), passage.episode
    else:
        return None
    said = own_sentences(later) if later else []
    if not earlier or not later or not said or later.outcome == "abandoned":
        return None
    opening = plain(said[0])
    accepted = wording.accepts(opening)
    if not accepted and not wording.declines(opening):
        return None
    if passage.voice == "user" and _stands_alone(passage, opening, wanted):
        return None
    if accepted and any(denies(plain(sentence), wanted) for sentence in said):
        accepted = False
    proposal = _proposal(earlier, passage.quote if passage.voice == "assistant" else proposed, wanted)
    return proposal and Exchange(proposal, Passage(later, "user", said[0], opening), accepted)


def _stands_alone(passage: Passage, opening: str, wanted: set[str]) -> bool:
    """In "No, use SQLite" the user names the choice, and needs no proposal to give it meaning."""
    if not supports(passage.sentence, wanted):
        return False
    if denies(passage.sentence, wanted):
        return bool(wording.LASTING.search(passage.sentence))
    return opening not in passage.sentence or not wording.accepts(opening)


def _proposal(episode: Episode, quoted: str, wanted: set[str]) -> Passage | None:
    """The assistant's words that name the value, if its reply put anything to the user."""
    reply = episode.model_copy(update={"prompt": "", "attached": "", "tools": ()})
    found = find_quote(quoted, reply) if quoted else None
    if not found or not supports(found.sentence, wanted):
        best = max(sentences(episode.reply), key=lambda sentence: share(wanted, terms(sentence)), default="")
        found = find_quote(best[:400], reply)
    if not found or not supports(found.sentence, wanted):
        return None
    return Passage(episode, "assistant", found.quote, found.sentence) if _is_offer(found.sentence, episode) else None


def _is_offer(sentence: str, episode: Episode) -> bool:
    """Whether a yes or a no could be about this sentence. "Redis or Kafka" is answered by neither."""
    if _ALTERNATIVES.search(sentence):
        return False
    if wording.PROPOSING.search(sentence) or wording.is_question(sentence):
        return True
    *body, closing = [plain(each) for each in sentences(episode.reply)]
    if not (wording.PROPOSING.search(closing) or wording.ASKS_LEAVE.search(closing)):
        return False
    return bool(_LIST_ITEM.match(sentence)) or not any(wording.PROPOSING.search(other) for other in body)
