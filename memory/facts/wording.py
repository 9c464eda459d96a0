"""Comparing short statements by their words. The cue words are English; other languages rely on slots alone."""

import re

from .entities import entity_key, tokens

_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be been by for from has have in is it its of on or our please project remember that the "
        "their this to use used user uses using was were will with",
    )
)
_NEGATION = re.compile(r"\b(?:not|never|no|avoid|without|stop)\b|n['’]t\b", re.IGNORECASE)
_LEAVING = re.compile(
    r"\b(?:(?:mov|migrat|switch|chang|went|go|upgrad|bump)\w*\b[^.;\n]{0,40}?\b(?:from|off(?: of)?)|instead of|"
    r"rather than|replac\w+|dropp?\w*|ditch\w*|no longer(?: \w+)?|stop\w* using|not|never)\s+(?=([^,;\n]{1,60}))",
    re.IGNORECASE,
)
_ADDING = re.compile(r"\b(?:also|too|as well|in addition|alongside|besides)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"((?<=[.!?])\s+|(?<=[。！？])|\n+)")


def words(text: str) -> frozenset[str]:
    return frozenset(entity_key(token) for token in tokens(text))


def content_words(text: str) -> frozenset[str]:
    return words(text) - _FILLER


def folded(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")


def names(text: str, name: str) -> bool:
    """Whether `text` has all the words of `name`, in any spelling."""
    wanted = words(name)
    if not name.isascii() and folded(name) in folded(text):
        return True
    return bool(wanted) and (wanted <= (present := words(text)) or entity_key(name) in present)


def overlap(one: str, other: str) -> bool:
    """Whether two quotes from one episode are largely the same passage."""
    if folded(one) in folded(other) or folded(other) in folded(one):
        return True
    ours, theirs = content_words(one), content_words(other)
    return len(ours & theirs) > 0.7 * min(len(ours), len(theirs))


def restates(text: str, statement: str) -> bool:
    """Whether `text` has most of what `statement` says."""
    wanted = content_words(statement)
    return folded(statement) in folded(text) or (len(wanted) > 1 and len(wanted & words(text)) >= 0.7 * len(wanted))


def same_statement(one: str, other: str) -> bool:
    """Whether two texts differ only in case, punctuation and filler. Any other word may be a different value."""

    def gist(text: str) -> list[str]:
        # A capital letter on its own is a name, as in "service A".
        return [
            key
            for token in tokens(text)
            if (key := entity_key(token)) not in _FILLER - {"from", "to", "or"} or token == "A"
        ]

    signs = re.compile(r"[<>=!~^]=?(?=\s*\d)|(?<!\w)-+(?=\w)")
    same_sense = len(_NEGATION.findall(one)) == len(_NEGATION.findall(other)) and signs.findall(one) == signs.findall(
        other
    )
    return folded(one) == folded(other) or (same_sense and bool(gist(one)) and gist(one) == gist(other))


def leaves(text: str, value: str) -> bool:
    """Whether `text` gives `value` up: "moved off Postgres", "4000 instead of 3000"."""
    length = len(tokens(value)) + 1
    for after in _LEAVING.findall(text):
        left = re.split(r"\b(?:to|with|for|but)\b", after)[0]
        if names(" ".join(tokens(left)[:length]), value):
            return True
    return False


def adds(text: str) -> bool:
    return bool(_ADDING.search(text))


def sentences(text: str) -> list[str]:
    """Sentences at even positions and what parts them at odd ones, so that joining them gives `text` back."""
    return _SENTENCE_END.split(text)
