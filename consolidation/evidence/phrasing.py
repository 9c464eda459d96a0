"""The sentence that a fact is stored as. A true quote must not carry in words from nowhere, a file or a page."""

import re

from ...core.records.episode import Episode
from ...core.records.fact import FactKind
from ...core.text import one_line
from ...memory.facts.wording import key_words, names, words
from ..answer import Proposal
from . import wording
from .grounding import THOUSANDS_MARK, missing, share, terms
from .reading import Reading, UnsupportedError
from .speakers import stating
from .stance import stance_of
from .voices import Passage, outside_text, own_sentences, plain

_TEXT_GROUNDED = 0.5
_REWORDING_ALLOWED = 2
_LONGEST_OWN_SENTENCE = 400
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


def stored_text(proposal: Proposal, passage: Passage, kind: FactKind, reading: Reading) -> str:
    """The model's sentence if it keeps to what was said, and otherwise the speaker's own."""
    episode, claimed = passage.episode, terms(proposal.text)
    turns = [turn for turn in (reading.before(episode), episode) if turn]
    stated = stating(passage.sentence, terms(proposal.value))
    own = [plain(sentence) for turn in turns for sentence in own_sentences(turn)]
    said = [stated, *(sentence for sentence in own if not wording.is_what_if(sentence))]
    said += [f"{fact.subject} {fact.attribute}" for fact in reading.known]
    heard = "\n".join([*said, *(turn.reply for turn in turns), *_worked_on(episode)])
    is_grounded = share(claimed, terms(f"{heard}\n{proposal.attribute}")) >= _TEXT_GROUNDED
    is_faithful = is_grounded and not _invents(proposal, passage, heard)
    if passage.voice != "user":
        if not is_grounded or (passage.tool and not is_faithful):
            raise UnsupportedError("the quote does not say that")
        is_faithful = is_faithful and not stance_of(proposal.text).differs_from(stance_of(stated))
        return one_line(proposal.text, 500) if is_faithful else one_line(passage.sentence, _LONGEST_OWN_SENTENCE)
    unsaid = missing(claimed, terms("\n".join(said)))
    reworded = unsaid - terms(proposal.attribute)
    if reworded & terms("\n".join(own)):  # said only in a what-if
        return one_line(stated, _LONGEST_OWN_SENTENCE)
    planted = unsaid - missing(unsaid, terms("\n".join(map(outside_text, reading.turns))))
    is_rule = kind == "preference"
    adds_too_much = (is_rule and planted) or len(reworded if is_rule else planted) > _REWORDING_ALLOWED
    if adds_too_much or not is_faithful or _overstates(proposal.text, passage, kind):
        return one_line(passage.sentence, _LONGEST_OWN_SENTENCE)
    return one_line(proposal.text, 500)


def has_other_number(text: str, source: str) -> bool:
    """A number may be cut short, as 3.11 of 3.11.7, and never changed."""
    given, claimed = (_NUMBER.findall(THOUSANDS_MARK.sub("", each)) for each in (source, text))
    return any(not any(f"{old}.".startswith(f"{new}.") for old in given) for new in claimed)


def _worked_on(episode: Episode) -> list[str]:
    return [*(f"{tool.target} {tool.output}" for tool in episode.tools), *episode.files]


def _invents(proposal: Proposal, passage: Passage, heard: str) -> bool:
    """Whether the sentence has a number or a name that nobody gave, or leaves out the one that the value is."""
    text, heard = proposal.text, f"{passage.sentence}\n{heard}"
    coined = {name for name in key_words(text) - words(heard) if name.isalpha() and terms(name)}
    if has_other_number(text, heard) or any(name not in terms(heard) and name not in heard.lower() for name in coined):
        return True
    is_one_word = len(proposal.value.split()) == 1 and names(passage.sentence, proposal.value)
    return is_one_word and not share(terms(proposal.value), terms(text))


def _overstates(text: str, passage: Passage, kind: FactKind) -> bool:
    """Whether it turns the user's words round, makes a rule or a wish of a remark, or a result of a request."""
    sentence = passage.sentence
    if stance_of(text).differs_from(stance_of(sentence)):
        return True
    if wording.LASTING.search(sentence):
        return bool(wording.EVERYWHERE.search(text) and not wording.EVERYWHERE.search(sentence))
    if wording.ABSOLUTE.search(text) or (kind != "preference" and wording.USER_WISH.search(text)):
        return True
    return passage.episode.outcome != "finished" and bool(wording.COMMAND.match(sentence))
