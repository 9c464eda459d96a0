"""Learning with no model: the user's explicit statements, kept in the user's own words."""

import re
from collections.abc import Sequence

from ..core.records.episode import Episode
from ..core.records.fact import Fact, FactKind
from .answer import Proposal
from .evidence import wording
from .evidence.grounding import denies, terms
from .evidence.repeats import Corrections, corrections_in
from .evidence.voices import own_sentences, plain

_CONFIDENCE = 0.7
_LONGEST_STATEMENT = 400
_MOST_PER_TURN = 10
_EARLIER_REPEATS_NEEDED = 2

_LEAD = r"^\W*(?:(?:ok(?:ay)?|so|and|also|please|btw|oh|no|yes|actually|one more thing|note)\W+){0,3}"
_REMEMBER = re.compile(
    rf"{_LEAD}(?:remember|keep in mind|for future reference|don't forget)(?! (?:when|how|what|the time)\b)"
    r"(?: that| this)?[\s:,]+",
    re.IGNORECASE,
)
# "Always" and "never" make a rule only as an order or about the speaker: "it always crashes" is a complaint.
_STANDING = re.compile(
    rf"(?:{_LEAD}|[,;:] (?:and |but |so |please )?|\b(?:we|i|should|must) )(?:always|never)"
    r" (?!mind\b|said\b|told\b|knew\b|saw\b|seen\b|thought\b|got\b|gets?\b|forget\b|had\b|been\b|\w+[^e]ed\b)\w"
    r"|\b(?:from now on|going forward|i prefer|don't ever)\b",
    re.IGNORECASE,
)
_DECIDED = re.compile(
    r"\b(?:we|i)(?:'ve| have)? (?:decided|agreed|settled on|chose)\b|\bwe(?:'re| are) going with\b|^\W*decision:",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"\b(?:are|have|were|must|should|can|will|not|\w+n't|we|i|use|run|need|go|\w+s) \S", re.IGNORECASE)
_SETTING = re.compile(
    r"^(?:(?:the|our|my) )?(?P<subject>[\w./ -]{2,60}?) (?:now )?(?P<verb>is|are|runs on|listens on|lives in|uses)"
    r" (?:now )?(?P<value>[^,;]{1,80}?)(?: now)?[.!]?$",
    re.IGNORECASE,
)
# Code spans, paths, and words with a capital or a digit that do not open the sentence.
_NAME = re.compile(
    r"`([^`]{2,60})`|(?<= )([A-Z][\w+#-]*[\w+#]|[\w-]+(?:[./_][\w-]+)+)|\b(?:use|with|on) ([a-z][\w+-]+)"
)


def explicit_statements(episode: Episode, turn: int, known: Sequence[Fact]) -> list[Proposal]:
    """Sentences with "remember", "always", "never", "we decided" and the like."""
    found: list[Proposal] = []
    for sentence in own_sentences(episode):
        said = plain(sentence)
        if len(said) > _LONGEST_STATEMENT or wording.is_speculation(said):
            continue
        remember = _REMEMBER.match(said)
        statement = said[remember.end() :] if remember else said
        if not terms(statement):
            continue
        if _DECIDED.search(statement):
            found.append(_proposal(sentence, statement, "decision", turn))
        elif _STANDING.search(statement):
            found.append(_proposal(sentence, statement, "preference", turn))
        elif remember and not statement.lower().startswith("to ") and _states_something(remember[0], statement):
            found.append(_proposal(sentence, statement, "fact", turn))
    return [each.model_copy(update={"replaces": _reversed_by(each.text, known)}) for each in found[:_MOST_PER_TURN]]


def repeated_corrections(episode: Episode, turn: int, corrections: Corrections) -> list[Proposal]:
    """Each in the words of its first time, so that a fourth and fifth reinforce one fact."""
    return [
        _proposal(sentence, plain(earlier[-1].quote), "preference", turn)
        for sentence in corrections_in(episode)[:_MOST_PER_TURN]
        if len(earlier := corrections.before(sentence, episode)) >= _EARLIER_REPEATS_NEEDED
    ]


def _states_something(lead: str, statement: str) -> bool:
    """A bare "remember the config file" points at something, and states nothing about it."""
    return ":" in lead or lead.rstrip().endswith("that") or bool(_CLAUSE.search(statement))


def _reversed_by(statement: str, known: Sequence[Fact]) -> list[int]:
    """The known facts that a statement repeats in full with a word turned round: "use pnpm, never npm"."""
    return [
        number
        for number, fact in enumerate(known, 1)
        if (old := terms(fact.text)) <= terms(statement)
        and any(denies(statement, {term}) != denies(plain(fact.text), {term}) for term in old)
    ]


def _proposal(quote: str, statement: str, kind: FactKind, turn: int) -> Proposal:
    """Only "X is Y" has a slot that a later value can take. Anything else gets one of its own and replaces nothing."""
    setting = _SETTING.match(statement) if kind == "fact" else None
    if setting and (setting["verb"].lower() not in ("is", "are", "uses") or re.search(r"[\d/]", setting["value"])):
        subject, attribute, value = setting["subject"], setting["verb"].lower(), setting["value"]
    else:
        subject, attribute, value = "user" if kind == "preference" else "project", _slot(statement), statement[:200]
    names = ("".join(found.groups("")) for found in _NAME.finditer(statement))
    return Proposal(
        turn=turn,
        quote=quote,
        kind=kind,
        text=(statement[0].upper() + statement[1:] if statement.split()[0].isalpha() else statement).ljust(3, "."),
        subject=subject,
        attribute=attribute,
        value=value,
        scope="global" if wording.EVERYWHERE.search(statement) else "project",
        entities=[name for name in names if terms(name)],
        confidence=_CONFIDENCE,
    )


def _slot(statement: str) -> str:
    return " ".join(sorted(terms(statement)))[:120] or statement[:120]
