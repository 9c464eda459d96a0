"""Whether a sentence is for or against the things that it names."""

import re
from dataclasses import dataclass, field

from . import wording
from .grounding import share, terms
from .voices import plain

_CLAUSE_BREAK = re.compile(
    r"[,;:()—]|[.!?] | - | (?:but|and|so|because|since|unless|until|except|other than|in favou?r of) ", re.IGNORECASE
)
_PRONOUN = re.compile(r" (?:it|them|that)\W*$", re.IGNORECASE)
_LIST = re.compile(r"(?<=\w), (?=(?:[\w.+#-]+, ){0,8}(?:[\w.+#-]+,? )?n?or )", re.IGNORECASE)
# "Dropped Redis for Valkey" ends at "for", while "don't want to use Redis" runs on past "to".
_END_OF_LEAVING = re.compile(r" (?:to|for|with|we|i|use) ", re.IGNORECASE)
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|be|been|do|does|did|will|would|must|should|has|have) $", re.IGNORECASE)


@dataclass
class Stance:
    affirmed: set[str] = field(default_factory=set[str])
    negated: set[str] = field(default_factory=set[str])
    doubted: set[str] = field(default_factory=set[str])
    """What a negative thing is said of, as Redis in "Redis won't work"."""

    def denies(self, wanted: set[str]) -> bool:
        return share(wanted, self.negated) > share(wanted, self.affirmed | self.doubted)

    def is_against(self, wanted: set[str]) -> bool:
        return share(wanted, self.negated | self.doubted) > share(wanted, self.affirmed)

    def affirms(self, wanted: set[str]) -> bool:
        return share(wanted, self.affirmed) > share(wanted, self.negated | self.doubted)

    def differs_from(self, other: "Stance") -> bool:
        """Whether one is for something that the other is against."""
        return any(
            (one.negated - one.affirmed) & (two.affirmed - two.negated) for one, two in ((self, other), (other, self))
        )


def stance_of(sentence: str) -> Stance:
    stance = Stance()
    for clause in _CLAUSE_BREAK.split(_LIST.sub(" ", wording.FALSE_NEGATION.sub("", plain(sentence)))):
        _read(clause, stance)
    return stance


def denies(sentence: str, wanted: set[str]) -> bool:
    """Whether the sentence names these terms only after a negation in the same clause, as in "don't use Redis"."""
    return stance_of(sentence).denies(wanted)


def contradicts(text: str, source: str, wanted: set[str]) -> bool:
    """Whether a claim is for its value where its source is against it, or the other way round."""
    claimed, said = stance_of(text), stance_of(source)
    if said.affirms(wanted):
        return claimed.denies(wanted)
    is_positive = not (claimed.negated or claimed.doubted)
    return (said.denies(wanted) and claimed.affirms(wanted)) or (said.is_against(wanted) and is_positive)


def _read(clause: str, stance: Stance) -> None:
    while found := wording.NEGATION.search(clause) or wording.PASSED_OVER.search(clause):
        is_passed_over = found.re is wording.PASSED_OVER
        start = found.end() if is_passed_over else found.start()
        before, after = clause[:start], clause[found.end() :]
        is_predicate = "'t" in found[0] or _AUXILIARY.search(before) or wording.DISMISSAL.match(found[0])
        (stance.doubted if is_predicate else stance.affirmed).update(terms(before))
        is_denial = wording.DENIAL.fullmatch(found[0])
        if not is_denial and _PRONOUN.match(after):  # "we tried Redis, and dropped it"
            stance.doubted |= stance.affirmed
            stance.affirmed = set()
        # A second negation cancels the first: "never commit without tests".
        end = wording.LEAVING.search(after) if is_denial else _END_OF_LEAVING.search(after)
        stance.negated |= terms(after[: end.end() if end else None])
        clause = after[end.end() :] if end else ""
    stance.affirmed |= terms(clause)
