"""Which part of a memory matched."""

import re
from collections.abc import Collection, Mapping, Sequence

from ...core.records.episode import Episode
from ...core.records.memory import Memory
from ..index.entries import searchable_text, surroundings
from ..index.passages import passages_of, split_text
from ..index.terms import folded
from .question import Phrase

_PIECE_CHARS = 700
_COSINE_WORTH = 2.0
_PHRASE_WORTH = 3.0


def phrase_share(memory: Memory, phrases: Collection[Phrase]) -> float:
    """How much of the query it holds as written, from 0 to 1."""
    text = folded("\n".join(searchable_text(memory)))
    return min(1, sum(phrase.share for phrase in phrases if _holds(text, phrase.text)))


def best_passage(
    memory: Memory, terms: Mapping[str, float], phrases: Collection[Phrase], cosines: Sequence[float]
) -> str:
    """`terms` are those that it shares with the query, with their rarity; `cosines` are of its passages."""
    texts = [passage.text for passage in passages_of(memory)]
    closeness = dict(zip(texts, cosines, strict=True)) if len(texts) == len(cosines) else {}
    if sum(map(len, texts)) < len(memory.text) * 0.9:  # only a sample of a very long text has vectors
        texts += split_text(memory.text, _PIECE_CHARS)
    if isinstance(memory, Episode) and terms:
        texts += [piece for text in surroundings(memory) for piece in split_text(text, _PIECE_CHARS)]
    if len(texts) < 2:
        return "".join(texts)
    whole = sum(terms.values()) or 1
    # A stem may end in a letter that its word lacks: "retry" gives "retri".
    beginnings = [(term.removesuffix("i") if len(term) > 3 else term, rarity / whole) for term, rarity in terms.items()]

    def worth(text: str) -> float:
        plain = folded(text)
        shared = sum(share for beginning, share in beginnings if beginning in plain)
        quoted = sum(phrase.share for phrase in phrases if phrase.text in plain)
        return shared + _COSINE_WORTH * closeness.get(text, 0) + _PHRASE_WORTH * quoted

    return max(texts, key=worth)


def _holds(text: str, phrase: str) -> bool:
    return phrase in text and re.search(rf"(?<![a-z0-9_]){re.escape(phrase)}(?![a-z0-9_])", text) is not None
