"""Whether a claim is about the facts that it would end. A wrong subject or number would lose a true fact."""

from collections.abc import Sequence

from ...core.records.fact import Claim, Fact
from ...memory.facts.slots import is_general, related_subjects, slot_of
from ...memory.facts.wording import names
from .grounding import share, terms


def is_about_another(about: Claim | Fact, sentence: str, known: Sequence[Fact]) -> bool:
    """Whether the sentence names a known subject in place of this one: "service A", for a claim about service B."""
    if is_general(about) or names(sentence, about.subject):
        return False
    peers = (fact for fact in known if slot_of(fact)[2] == slot_of(about)[2] and not is_general(fact))
    return any(names(sentence, fact.subject) and not related_subjects(fact, about) for fact in peers)


def may_end(claim: Claim, old: Fact, sentence: str, known: Sequence[Fact]) -> bool:
    """All facts of the project share a subject, so one of those ends only if the claim touches on its matter."""
    if is_general(old):
        return share(terms(f"{old.attribute} {old.value}"), terms(f"{claim.attribute} {sentence}")) > 0
    return not is_about_another(old, sentence, known)
