"""Whether a sentence gives a value for one subject: the dev server's 3000, and not any other 3000.

A sentence seldom names its subject ("It is on port 3000"), so the words before it decide, nearest first. The patterns
that notice another subject are English. In other languages, naming the subject nearby is enough.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import regex

from ...core.records.fact import Fact
from ...core.text.sentences import sentences
from ...core.text.stop_words import STOP_WORDS
from ...core.text.terms import OPTIONAL_MARK, is_alphabetic, letters, terms_of_word, tokens, without_accents, words
from ..facts.entities import entity_key, spellings_of
from ..facts.slots import is_general, is_relation

Rarity = Literal["unique", "coined", "ordinary", "common"]
"""The context needed to match: none for a password, a hint for `kestrel-07`, a subject for 3000, a role for 3."""

_MOST_VALUE_WORDS = 4
_MOST_VALUES = 40
_QUESTION_CHARS = 600
_CANDIDATE = regex.compile(r"[\p{Latin}\u0300-\u036f0-9_$!#%&*+@^~.-]+")
_PUNCTUATION = ".-*!"
_HOST = regex.compile(r"(?:[\w.+-]+@)?(?:[a-z\d-]+\.)+(?P<top>[a-z]{2,11})")
_ADDRESS = regex.compile(r"(?!127\.|0\.)(?:\d{1,3}\.){3}\d{1,3}")
# Any other ending may be that of a file or an attribute.
_PUBLIC = frozenset(("com", "net", "org", "io", "dev", "app", "cloud", "ai", "co", "eu", "de", "uk", "fr", "jp", "cn"))
_PRIVATE = frozenset(("internal", "intranet", "corp", "lan", "local", "home", "example", "invalid"))
_DIGITS_AMID_LETTERS = regex.compile(r"[A-Za-z]\d+(?=[A-Za-z])|\d[A-Za-z]+(?=\d)")
_HEXADECIMAL = regex.compile(r"[\da-f-]+")
_ANSWER_WORDS = frozenset(("yes", "no", "true", "false", "on", "off", "none", "enabled", "disabled"))

_CLAUSE_BREAK = regex.compile(r"[;,]? (?:and|but|while|whereas) |[;，；]|, ")
_HEAD = regex.compile(
    r"\W*(?P<article>(?:the|our|your|my|an?) )?(?P<name>(?:[\w`*./-]+ ){0,3}?[\w`*./-]+?)"
    r"(?: (?:is|are|was|were|has|have|had|will|can|should|must|also|still|now|\w{2,}[^\Ws]s)\b|(?P<label>: | \|))",
    regex.IGNORECASE,
)
_PRONOUN = regex.compile(r"\b(?:it|that|this|i|we|you|they|there|which|what)\b", regex.IGNORECASE)
_NAMED = regex.compile(r"\b(?:[Tt]he|[Oo]ur|[Yy]our) ([\w-]+)|(?<=[a-z] )([A-Z][\w-]+)")
_NOUN_THEN_VALUE = regex.compile(r"([\w-]+) ([a-z]+)(?<!ing)(?<!ed)(?: (?:is|was|of|to)\b|\s*[?:=])", regex.IGNORECASE)
_LETTER_AS_NAME = regex.compile(r"(?:(?<=[a-z] )(?=[A-HJ-Z])|(?<=[a-z][_-]))([A-Za-z])\b")  # service A, service-b
_UNIT = regex.compile(r"\s?(%|[^\W\d]+)")
_LIGHT_WORDS = "use run listen set get go say ok okay yes sure still right current default today already back please"


@lru_cache(maxsize=256)
def topic(text: str) -> frozenset[str]:
    """The stems of a text's words, with compounds taken apart: DEV_SERVER, dev-server and devServer are alike."""
    found = {letter.casefold() for letter in _LETTER_AS_NAME.findall(text)}
    for word in words(regex.sub(r"[_./\\-]", " ", text)):
        if word.casefold() not in STOP_WORDS:
            stems = terms_of_word(word)
            found.update(stems[1:] if len(stems) > 1 and word.isascii() else terms_of_word(entity_key(word)))
    return frozenset(found)


_LIGHT = topic(_LIGHT_WORDS)


def rarity_of(value: str) -> Rarity:
    host = _HOST.fullmatch(value)
    if _ADDRESS.fullmatch(value) or (host and host["top"] in _PRIVATE):
        return "unique"
    if host and host["top"] in _PUBLIC:
        return "unique" if "@" in value or regex.search(r"[\d-].*\..*\.", value) else "coined"
    if len(value) >= 6 and " " not in value and regex.search(r"\d", value) and regex.search("[A-Za-z]{2}", value):
        is_scrambled = len(_DIGITS_AMID_LETTERS.findall(value)) > 1 and not _HEXADECIMAL.fullmatch(value)
        return "unique" if is_scrambled and len(value) >= 8 else "coined"
    return "common" if (len(value) <= 2 and value.isascii()) or value.casefold() in _ANSWER_WORDS else "ordinary"


@dataclass(frozen=True)
class TracedValue:
    text: str
    rarity: Rarity
    subject: frozenset[str]
    role: frozenset[str]
    """The value's relation to the subject, such as "port"."""
    vocabulary: frozenset[str]
    """Every word that it was stated with. Any other word may be about something else."""
    is_loose: bool = False
    """`subject` is just the rest of the sentence, so matching half of its words is enough."""

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        """Any spelling, and not as a part of a longer number or name."""
        parts = (regex.split(r"[\s_-]+|(?<=[a-z])(?=[A-Z][a-z])", each) for each in spellings_of(self.text))
        either = "|".join(r"[\s_-]?".join(map(_with_any_marks, each)) for each in parts)
        before = r"(?<![A-Za-z\d\u0300-\u036f])(?<!\d[.,])" + (
            r"(?<![\d$€£#]-)(?<![$€£#])" if self.text[0].isdigit() else ""
        )
        return regex.compile(rf"{before}(?:{either})(?![A-Za-z\d\u0300-\u036f+#]|[.,]\d)", regex.IGNORECASE)

    @property
    def is_name(self) -> bool:
        return self.rarity != "common" and not self.text[0].isdigit()

    def is_all_that_is_new(self, answer: str, question: str) -> bool:
        return not self._foreign(answer) - topic(question[-_QUESTION_CHARS:])

    def is_given_in(self, sentence: str, before: Sequence[str], *, was_shown: bool = False) -> bool:
        """`before` is what leads up to the sentence, nearest first. `was_shown`: its writer had been told the value."""
        clauses = self._clauses(sentence)
        return any(
            self._is_given_in(clause, [*clauses[:place][::-1], *before], was_shown)
            for place, clause in enumerate(clauses)
            if self.pattern.search(clause)
        )

    def is_about_another_subject(self, sentence: str) -> bool:
        """Whether the sentence has the value, and gives it for another subject."""
        holding = [clause for clause in self._clauses(sentence) if self.pattern.search(clause)]
        return bool(holding) and all(self._other_head(clause) and not self._is_named_in(clause) for clause in holding)

    def _clauses(self, sentence: str) -> list[str]:
        return [sentence] if _CLAUSE_BREAK.search(self.text) else _CLAUSE_BREAK.split(sentence)

    def _is_given_in(self, clause: str, before: list[str], was_shown: bool) -> bool:
        found = self.pattern.search(clause)
        assert found
        rest = f"{clause[: found.start()]} {clause[found.end() :]}"
        if self.rarity in ("unique", "coined"):
            is_near = any((self.subject | self.role) & topic(text) for text in (rest, *before))
            return was_shown or is_near
        # A number after "name:", as in host:3000, needs no role word such as "port".
        has_role = bool(self.role & topic(rest)) or bool(regex.search(r"[a-z]:$", clause[: found.start()]))
        is_asked = any(self.role & topic(text) for text in before)
        if not has_role and (self._is_another_quantity(clause, found) or self._has_another_role(clause)):
            return False
        if self.rarity == "common" and not (has_role or (is_asked and not self._foreign(rest))):
            return False
        if self._is_named_in(rest):
            return True
        head = self._other_head(clause)
        if head and not (head["article"] or head["label"] or " " in head["name"]):
            return False  # the clause is about another named thing
        others = self._foreign(head["name"]) if head else self._other_things(clause[: found.start()])
        for text in before:
            if self._is_named_in(text):
                if others:  # may be a synonym of the subject, if this is the first answer and the question lacks it
                    is_first = not any(map(self.pattern.search, before[: before.index(text)]))
                    return has_role and is_first and not others & topic(text)
                return has_role or is_asked or not self._has_another_role(text)
            if self._names_another(text):
                return False
        if others or not (has_role or is_asked):
            return False
        return was_shown or not any(map(self._foreign, (rest, *before)))

    def _is_named_in(self, text: str) -> bool:
        """A short word may stand for a longer one, as "dev" does for "development"."""
        present = topic(text)
        named = sum(
            word in present or (len(word) > 2 and any(other.startswith(word) for other in present))
            for word in self.subject
        )
        return bool(named) and named * (1 + self.is_loose) >= len(self.subject)

    def _foreign(self, text: str) -> frozenset[str]:
        return topic(text) - self.vocabulary - _LIGHT

    def _other_head(self, clause: str) -> regex.Match[str] | None:
        """The clause's grammatical subject, if it is not this value's: "Grafana runs", "The search api is"."""
        head = _HEAD.match(clause)
        return head if head and not _PRONOUN.search(head["name"]) and self._foreign(head["name"]) else None

    def _other_things(self, text: str) -> frozenset[str]:
        return self._foreign(" ".join(noun or name for noun, name in _NAMED.findall(text)))

    def _names_another(self, text: str) -> bool:
        """Whether `text` has another proper name or qualifier: "the metrics server" is not the dev server."""
        head = self._other_head(text)
        if head and not (head["label"] or head["article"]):
            return True
        return any(
            self._foreign(named[2] or "") or (self._foreign(named[1] or "") and self._goes_on_as_subject(text, named))
            for named in _NAMED.finditer(text)
        )

    def _goes_on_as_subject(self, text: str, named: regex.Match[str]) -> bool:
        return bool(self.subject & topic("".join(text[named.end() :].split()[:1])))

    def _is_another_quantity(self, clause: str, found: regex.Match[str]) -> bool:
        unit = _UNIT.match(clause, found.end()) if self.text[-1].isdigit() else None
        return bool(unit and unit[1].isascii() and (unit[1] == "%" or self._foreign(unit[1])))

    def _has_another_role(self, text: str) -> bool:
        """Whether `text` gives the subject another attribute, as in "the dev server timeout is"."""
        pairs = _NOUN_THEN_VALUE.findall(text)
        return any(self.subject & topic(owner) and self._foreign(noun) for owner, noun in pairs)


def _with_any_marks(text: str) -> str:
    """A pattern for the text composed or decomposed, and with or without the marks that may be left out."""
    if text.isascii():
        return regex.escape(text)
    forms = (dict.fromkeys((unicodedata.normalize("NFC", each), each, without_accents(each))) for each in letters(text))
    return "".join(f"(?:{'|'.join(map(regex.escape, each))}){OPTIONAL_MARK}*+" for each in forms)


def values_of(fact: Fact) -> list[TracedValue]:
    """The values to look for. If the fact's value is a whole statement, they are taken from its sentence."""
    parts = tokens(fact.value)
    if not 0 < len(parts) <= _MOST_VALUE_WORDS:
        return values_in(fact.text)
    candidates = list(_candidates(fact.value))
    telling = [each for each in candidates if rarity_of(each) in ("unique", "coined")]
    telling = telling or [each for each in candidates if regex.search(r"\d", each)]
    text = telling[0] if len(telling) == 1 else fact.value.strip("`'\" .")
    role = topic("" if is_relation(fact.attribute) else fact.attribute) | (topic(fact.value) - topic(text))
    said = " ".join((fact.text, fact.subject, fact.attribute, fact.value, *fact.entities))
    rarity = "unique" if _is_host(text) else rarity_of(text)
    subject = role if is_general(fact) else topic(fact.subject) - topic(text)
    if subject:
        return [TracedValue(text, rarity, subject, role, topic(said))]
    return [TracedValue(text, rarity, topic(fact.text) - topic(text) - _LIGHT, role, topic(said), is_loose=True)]


def values_in(text: str, *, only_unique: bool = False) -> list[TracedValue]:
    """The numbers, names and secrets in free text, each with what its sentence speaks of. Unique ones come first."""
    found: dict[tuple[str, str], Rarity] = {}
    for sentence in sentences(text):
        for place, candidate in enumerate(_candidates(sentence)):
            is_name = place > 0 and candidate[0].isupper() and len(candidate) > 2
            if is_name or not is_alphabetic(candidate):
                rarity = rarity_of(candidate)
                is_everyday = is_name or rarity == "coined" or any(map(str.isdigit, candidate))
                if rarity == "unique" or (is_everyday and not only_unique):
                    found[candidate, sentence] = rarity
    first = sorted(found, key=lambda place: found[place] != "unique")[:_MOST_VALUES]
    return [_in_sentence(candidate, found[candidate, sentence], sentence) for candidate, sentence in first]


def without_rare_values(text: str) -> str:
    """Without hosts, passwords and coined names, which tell something even with no sentence around them."""

    def kept(found: regex.Match[str]) -> str:
        value = found[0].strip(_PUNCTUATION)
        is_rare = any(rarity_of(each) in ("unique", "coined") or _is_host(each) for each in (value, value.lower()))
        return " " if is_rare else found[0]

    return _CANDIDATE.sub(kept, text)


def _in_sentence(text: str, rarity: Rarity, sentence: str) -> TracedValue:
    head = _HEAD.match(sentence)
    role = topic(" ".join(sentence.partition(text)[0].split()[-1:])) - _LIGHT
    rest = topic(sentence) - topic(text) - role - _LIGHT
    subject = topic(head["name"]) & rest if head and not _PRONOUN.search(head["name"]) else frozenset[str]()
    return TracedValue(text, rarity, subject or rest, role, topic(sentence), is_loose=not subject)


def _candidates(text: str) -> Iterator[str]:
    return filter(None, (found.strip(_PUNCTUATION) for found in _CANDIDATE.findall(text)))


def _is_host(value: str) -> bool:
    return bool((host := _HOST.fullmatch(value)) and host["top"] in _PUBLIC)
