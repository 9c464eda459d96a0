"""Text as it is compared. Folding keeps every character in its place, so a match's position is the original's too."""

import re
import unicodedata
from functools import lru_cache

# Scripts without spaces between words, and Hangul, whose particles join their words.
UNSPACED = "\u0e00-\u0eff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_ASCII = bytes(ord(char.lower()) if char.isalnum() else 32 for char in map(chr, range(128))) + bytes(range(128, 256))
_ACCENTS = re.compile("[\u0300-\u036f]")


def fold(text: str) -> str:
    """Lower case without accents, and a space for all that is not a letter or digit."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: "".join(map(_fold_character, run[0])), text)
    return text.encode().translate(_ASCII).decode()


def with_bigrams(folded: str) -> str:
    """Folded text as terms between spaces. A CJK run becomes each pair of neighbours, and its last character."""
    return folded if folded.isascii() else UNSPACED_RUN.sub(_bigrams, folded)


def _bigrams(run: re.Match[str]) -> str:
    characters = run[0]
    return f" {' '.join([characters[start : start + 2] for start in range(len(characters))])} "


@lru_cache(maxsize=2**16)
def _fold_character(character: str) -> str:
    if (
        unicodedata.category(character)[0] not in "LNM"
        or _ACCENTS.match(character)
        or "\ufe00" <= character <= "\ufe0f"
    ):
        return " "
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", character.casefold())))
    return plain.lower() if len(plain) == 1 else character.lower()[0]
