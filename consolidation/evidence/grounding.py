"""Whether a claim says what its quote says, judged by the words that they share."""

import re
import unicodedata

from ...memory.facts.entities import CJK, entity_key

_WORD = re.compile(rf"[{CJK}]+|\d+|[^\W\d_{CJK}]+[+#]*")
_IS_CJK = re.compile(f"[{CJK}]")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|e|ly)$")
_PREFIX_LENGTH = 4
THOUSANDS_MARK = re.compile(r"(?<=\d)[,_](?=\d{3}\b)")

# Grammar, and the words in which any fact can be framed.
_FRAMING = re.findall(
    r"\S+",
    """a an the of to in on at by for with from as and or but so that this these those it its is are was were be been
    being has have had do does did will would should must can could i we you my our your me us they their them he she
    s t d ll re ve m don doesn not no never always only all any every also just now than then when instead rather
    user users project prefer prefers preferred preference want wants like likes use uses used using decided decision
    chose chosen please let lets remember true false yes none enabled disabled there which who ok okay""",
)
_NO_CONTENT = frozenset(_FRAMING)


def terms(text: str) -> set[str]:
    """Content words, roughly stemmed. Scripts without spaces give pairs of characters."""
    found: set[str] = set()
    for word in _WORD.findall(unicodedata.normalize("NFKC", THOUSANDS_MARK.sub("", text)).casefold()):
        if _IS_CJK.match(word):
            found.update(word[start : start + 2] for start in range(max(len(word) - 1, 1)))
        elif word not in _NO_CONTENT:
            found.add(_ENDING.sub("", entity_key(word) or word))
    return found


def missing(wanted: set[str], source: set[str]) -> set[str]:
    """The terms that `source` lacks. One word may start another (Postgres, PostgreSQL), but a number is exact."""
    return {term for term in wanted - source if not any(_same_root(term, other) for other in source)}


def share(wanted: set[str], source: set[str]) -> float:
    return 1 - len(missing(wanted, source)) / len(wanted) if wanted else 0


def supports(source: str, wanted: set[str]) -> bool:
    """Whether `source` has half of the terms, and every number among them."""
    lacking = missing(wanted, terms(source))
    return bool(wanted) and len(lacking) * 2 <= len(wanted) and not any(term.isdigit() for term in lacking)


def _same_root(term: str, other: str) -> bool:
    shorter, longer = (term, other) if len(term) < len(other) else (other, term)
    return len(shorter) >= _PREFIX_LENGTH and shorter.isalpha() and longer.startswith(shorter)
