"""Decisions that take two turns: the assistant proposes, and the user says yes or no."""

import re
from dataclasses import dataclass

from ...core.records.episode import Episode
from . import wording
from .grounding import share, supports, terms
from .reading import Reading
from .stance import denies, stance_of
from .voices import Passage, find_quote, own_sentences, plain, sentences

_ALTERNATIVES = re.compile(r" or (?!not\b)")
_LIST_ITEM = re.compile(r"[-*] |\d+[.)] ")
_OPTION = re.compile(r"^[*_#]*\s?(?:[-*] |\d+[.)] |\(?[a-d][.)] |option \w\b).*", re.IGNORECASE | re.MULTILINE)
_ASKS_TO_CHOOSE = re.compile(r"\b(?:which|options?|alternatives?|either)\b", re.IGNORECASE)
_ADVICE = re.compile(r"\b(?:recommend\w*|suggest\w*|i'd)\b", re.IGNORECASE)
_PICK = re.compile(r"\b(?:option (\w)|the (first|second|third|last|former|latter))\b", re.IGNORECASE)
_PLACES = {"first": 0, "former": 0, "second": 1, "third": 2, "last": -1, "latter": -1} | {
    mark: place for marks in ("1234", "abcd") for place, mark in enumerate(marks)
}
_OWN_CHOICE = re.compile(r"^\W*\w+\W+(?:let's )?(?:use|go with|switch to) (\S+)\W*$", re.IGNORECASE)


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
    if accepted and any(denies(sentence, wanted) for sentence in said):
        accepted = False
    proposal = _proposal(earlier, passage.quote if passage.voice == "assistant" else proposed, wanted)
    if proposal is None or (accepted and not _is_taken_up(proposal, [plain(each) for each in said], wanted)):
        return None
    return Exchange(proposal, Passage(later, "user", said[0], opening), accepted)


def _is_taken_up(proposal: Passage, said: list[str], wanted: set[str]) -> bool:
    """Whether a yes is to doing this, and not to an opinion, to another option or to closing the subject."""
    opening, reply = said[0], plain(proposal.episode.reply)
    if len(said) > 1 and wording.takes_back(opening, said[1]):
        return False
    if (own := _OWN_CHOICE.match(opening)) and terms(own[1]) and not share(terms(own[1]), terms(proposal.sentence)):
        return False
    options = _OPTION.findall(reply)
    if picked := _PICK.search(opening):
        place = _PLACES.get((picked[1] or picked[2]).lower(), len(options))
        if options:
            return place < len(options) and supports(options[place], wanted)
    elif len(options) > 1 and _ASKS_TO_CHOOSE.search(reply) and any(supports(each, wanted) for each in options):
        advice = (each for each in sentences(reply) if _ADVICE.search(each))
        return any(supports(text, wanted) for text in (opening, *advice))
    is_offered = wording.OFFERING.search(reply) or wording.is_question(sentences(reply)[-1])
    is_dismissed = stance_of(proposal.sentence).doubted >= wanted
    return bool(is_offered or wording.GO_AHEAD.search(opening)) and not is_dismissed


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
    if _ALTERNATIVES.search(sentence) or wording.REPORTED.search(sentence):
        return False
    if wording.PROPOSING.search(sentence) or wording.is_question(sentence):
        return True
    *body, closing = [plain(each) for each in sentences(episode.reply)]
    if not (wording.PROPOSING.search(closing) or wording.ASKS_LEAVE.search(closing)):
        return False
    return bool(_LIST_ITEM.match(sentence)) or not any(wording.PROPOSING.search(other) for other in body)
