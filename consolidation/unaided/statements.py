"""Learning with no model: the user's explicit statements, kept in the user's own words."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import regex

from ...core.records.base import GLOBAL
from ...core.records.episode import Episode
from ...core.records.fact import Claim, Evidence, Fact, FactKind
from ..evidence.grounding import content_stems
from ..evidence.voices import own_sentences
from . import wording
from .repeats import Corrections, corrections_in
from .wording import with_ascii_apostrophes

_CONFIDENCE = 0.7
_LONGEST_STATEMENT = 400
_MOST_PER_TURN = 10
_EARLIER_REPEATS_NEEDED = 2

_LEAD = r"^\W*(?:(?:ok(?:ay)?|so|and|also|please|btw|oh|no|yes|actually|one more thing|note)\W+){0,3}"
_REMEMBER = re.compile(
    rf"{_LEAD}(?:remember|keep in mind|for future reference|don't forget)"
    r"(?! (?:when|how|what|me|th(?:e|at) (?:time|day)|that \w+ (?:we|i|you) (?:had|saw|did|\w+ed))\b)"
    r"(?: that| this)?[\s:,]+",
    re.IGNORECASE,
)
# A rule reaches every session, so a miss costs less than a false one. "Always" and "never" make one only as an order
# or a practice: "it always crashes" and "I never understood this" are neither.
_PRACTICE = (
    r"use|want|prefer|write|run(?! (?:out|into))|commit|push|merge|rebase|squash|deploy|release|ship|keep|put|pin|add"
    r"|store|name|log|test|review|format|indent|work|branch|tag|sign|edit|mock|import|validate|require|allow|build"
)
_NO_ORDER = (
    r"mind|the|an?|is|was|in|on|again|ever$|said|told|knew|saw|seen|thought|got|gets?|forget|had|been|heard|done"
    r"|\w+[^e]ed|\w+[^su]s|\w+ (?:is|are|was)|do (?:it|that|this)"
)
_STANDING = re.compile(
    rf"(?:{_LEAD}|[,;] (?:and |but |so |please )?|(?:\w \w+|rule|important): |\b(?:you|we) (?:should|must) "
    rf"|^(?!(?:the|this|that|it)\b)[\w ]{{1,40}} (?:should|must) )(?:always|never) (?!(?:{_NO_ORDER})\b)\w"
    rf"|(?:{_LEAD}|[,;:] (?:and |but |so )?)(?:we|i) (?:always|never) (?:{_PRACTICE}) (?!(?:this|that|it|these)\b)"
    r"|\b(?:from now on|don't ever)\b|\bgoing forward(?:\W*$|,| (?:we|i|use|please|always|never)\b)"
    r"|\bi prefer\b(?! (?:th(?:is|at|ese|ose)|option|your|the (?:first|second|third|last|other|former|latter))\b)",
    re.IGNORECASE,
)
_DECIDED = re.compile(
    r"\bwe(?:'ve| have)? (?:decided|agreed|settled on|chose) \w|\bwe(?:'re| are) going with\b|^\W*decision:"
    r"|\bi(?:'ve| have)? (?:settled on|decided (?:on|against|that|to (?:use|go with|keep|drop|move|switch)))\b",
    re.IGNORECASE,
)
# What follows such a verb is text to be written, and so is a quotation.
_DICTATION = re.compile(rf"{_LEAD}(?:write|translate|set|add|change|rename|print|replace)\b", re.IGNORECASE)
_QUOTATION = re.compile(r"""["“][^"”]*["”]|(?<!\w)'[^']*'(?!\w)""")
_CLAUSE = re.compile(r"\b(?:are|have|were|must|should|can|will|not|\w+n't|we|i|use|run|need|go|\w+s) \S", re.IGNORECASE)
_SETTING = regex.compile(
    r"^(?:(?:the|our|my) )?(?P<subject>[\w./ -]{2,60}?) (?:now )?(?P<verb>is|are|runs on|listens on|lives in|uses)"
    r" (?:now )?(?P<value>[^,;]{1,80}?)(?: now)?[.!]?$",
    regex.IGNORECASE,
)
# Code spans, paths, and words with a capital or a digit that do not open the sentence.
_NAME = regex.compile(
    r"`([^`]{2,60})`|(?<= )([A-Z][\w+#-]*[\w+#]|[\w-]+(?:[./_][\w-]+)+)|\b(?:use|with|on) ([a-z][\w+-]+)"
)


def statements_in(
    turns: Sequence[Episode], recent: Callable[[], Sequence[Episode]], known: Callable[[], Sequence[Fact]]
) -> list[Claim]:
    """`recent` turns and `known` facts are slow to find, and most turns state nothing that needs them."""
    corrections, known = cache(lambda: Corrections(recent())), cache(known)
    return [claim for turn in turns for claim in (*_explicit(turn, known), *_repeated(turn, corrections))]


def _explicit(episode: Episode, known: Callable[[], Sequence[Fact]]) -> list[Claim]:
    """Sentences with "remember", "always", "never", "we decided" and the like."""
    found: list[Claim] = []
    for sentence in own_sentences(episode):
        said = with_ascii_apostrophes(sentence)
        if len(said) > _LONGEST_STATEMENT or not wording.is_meant_to_last(said):
            continue
        remember = _REMEMBER.match(said)
        statement = said[remember.end() :] if remember else said
        if not content_stems(statement) or (
            not remember and _DICTATION.match(said) and "from now on" not in said.lower()
        ):
            continue
        unquoted = _QUOTATION.sub("x", statement)
        if _DECIDED.search(unquoted):
            found.append(_claim(episode, sentence, statement, "decision"))
        elif _STANDING.search(unquoted):
            found.append(_claim(episode, sentence, statement, "preference"))
        elif remember and not statement.lower().startswith("to ") and _states_something(remember[0], statement):
            found.append(_claim(episode, sentence, statement, "fact"))
    found = [each for each in found if episode.outcome != "abandoned" or each.category == "preference"]
    return [_placed_among(each, known()) for each in found[:_MOST_PER_TURN]]


def _placed_among(claim: Claim, known: Sequence[Fact]) -> Claim:
    """Mark the facts that the claim reverses. Reuse a stored slot name, which an older stemmer may have made."""
    attribute, stems = claim.attribute, content_stems(claim.text)
    if attribute == _slot(claim.text):
        same = (fact for fact in known if fact.subject == claim.subject and content_stems(fact.text) == stems)
        attribute = next(
            (fact.attribute for fact in same if content_stems(fact.value) == content_stems(claim.value)), attribute
        )
    return claim.model_copy(update={"attribute": attribute, "replaces": _reversed_by(claim.text, known)})


def _repeated(episode: Episode, corrections: Callable[[], Corrections]) -> list[Claim]:
    """Repeated corrections, each worded as it was first said, so that further repeats reinforce one fact."""
    return [
        _claim(
            episode,
            sentence,
            with_ascii_apostrophes(earlier[-1].quote),
            "preference",
            earlier[:_EARLIER_REPEATS_NEEDED],
        )
        for sentence in corrections_in(episode)[:_MOST_PER_TURN]
        if len(earlier := corrections().before(sentence, episode)) >= _EARLIER_REPEATS_NEEDED
    ]


def _states_something(lead: str, statement: str) -> bool:
    """A bare "remember the config file" points at something, and states nothing about it."""
    return ":" in lead or lead.rstrip().endswith("that") or bool(_CLAUSE.search(statement))


def _reversed_by(statement: str, known: Sequence[Fact]) -> tuple[str, ...]:
    """The known facts that a statement repeats in full with a word's negation flipped: "use pnpm, never npm"."""
    return tuple(
        fact.id
        for fact in known
        if (old := content_stems(fact.text)) <= content_stems(statement)
        and _denied(statement) & old != _denied(fact.text)
    )


def _denied(text: str) -> set[str]:
    return content_stems(" ".join(wording.DENIED.findall(with_ascii_apostrophes(text))))


def _claim(episode: Episode, quote: str, statement: str, kind: FactKind, earlier: Sequence[Evidence] = ()) -> Claim:
    """Only "X is Y" has a slot that a later value can take. Anything else gets one of its own and replaces nothing."""
    setting = _SETTING.match(statement) if kind == "fact" else None
    if setting and (setting["verb"].lower() not in ("is", "are", "uses") or re.search(r"[\d/]", setting["value"])):
        subject, attribute, value = setting["subject"], setting["verb"].lower(), setting["value"]
    else:
        subject, attribute, value = "user" if kind == "preference" else "project", _slot(statement), statement[:200]
    names = ("".join(found.groups("")) for found in _NAME.finditer(statement))
    return Claim(
        owner=GLOBAL if wording.EVERYWHERE.search(statement) else episode.owner,
        category=kind,
        standing=kind == "preference",
        evidence=(Evidence(quote=quote, speaker="user", at=episode.at, episode_id=episode.id), *earlier),
        text=(statement[0].upper() + statement[1:] if statement.split()[0].isalpha() else statement).ljust(3, "."),
        subject=subject,
        attribute=attribute,
        value=value,
        entities=tuple(dict.fromkeys(name for name in names if content_stems(name)))[:8],
        confidence=_CONFIDENCE,
    )


def _slot(statement: str) -> str:
    return " ".join(sorted(content_stems(statement)))[:120] or statement[:120]
