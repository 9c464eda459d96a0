r"""The tokeniser and the stemmer: what a word is, when two spellings are the same, and the terms that find a text.

    tokens        as written                 Don, t, ship, src/café_menu.py, in, C++
    words         without accents            Do, ship, src/cafe_menu.py, in, C++
    simple_words  lower case, taken apart    don, t, ship, src, cafe, menu, py, in, c++
    terms         stems, no stop words       ship, src/cafe_menu.py, cafe_menu.py, src, cafemenu, cafe, menu, py, c++

A combining mark belongs to its word. `re`'s `\w` and `\b` and `str.isalpha` do not know that, and cut Hindi or Thai at
every vowel, so a pattern for words in any language is compiled with `regex`. ASCII text takes `re`, which is faster.
"""

import importlib
import re
import threading
import unicodedata
import zlib
from functools import lru_cache

import regex

from .stop_words import STOP_WORDS

TOKENISER_VERSION = 2
"""Raise it when a text's terms change, and give the search index a new format, so that stored terms are made again."""

UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecf\u1000-\u103f\u1780-\u17d3"  # Thai, Lao, Myanmar, Khmer
    "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
)
"""For a character class: scripts that are written without spaces, and Hangul, whose particles join their words."""
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
OPTIONAL_MARK = (
    r"(?:(?![\u3099\u309a])(?=\p{M})[\p{Inherited}\p{Arabic}\p{Hebrew}\p{Syriac}\p{Cyrillic}]"
    r"|[\u0640\u00ad\u200b-\u200f\u2060\ufeff])"
)
"""For `regex`: what writers may leave out, such as accents and Arabic and Hebrew vowels, and what cannot be seen.
An Indic or Thai vowel, or the voicing of a kana, makes another word."""
SIGNED_NAME = re.compile(r"[CcGg](?<![A-Za-z\d].)\+\+|[CcFfJjQq](?<![A-Za-z\d].)#(?![A-Za-z\d])")
"""Names that would be a single letter without their signs: C++, g++, C#, F#."""

_TOKEN_SHAPE = r"(?:(?<![\w.])[.@])?{name}(?:[./-]{name})*+(?:\+\+|[+#](?![A-Za-z\d]))?"
_ASCII_TOKEN = re.compile(_TOKEN_SHAPE.format(name=r"\w++"), re.ASCII)
_TOKEN = regex.compile(
    rf"[{UNSPACED}]++(?:・[{UNSPACED}]++)*+|" + _TOKEN_SHAPE.format(name=rf"(?!\p{{M}})[^\W{UNSPACED}]++")
)
_SIMPLE_WORD = re.compile(f"[{UNSPACED}]+|[^ +{UNSPACED}]+(?:[+][+])?")
_LETTER = regex.compile(r"\X")
_ALPHABETIC = regex.compile(r"\p{L}[\p{L}\p{M}]*+")
_ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*+")
_NO_WORD = regex.compile(r"[^\p{L}\p{N}\p{M}]")
_OPTIONAL_MARK = regex.compile(OPTIONAL_MARK)
_NOT_ASCII = re.compile("[^\x00-\x7f]+")
_PLAIN_LETTERS = str.maketrans("øØłŁđĐı’\u0671", "oOlLdDi'\u0627")
_ASCII_FOLDED = bytes(ord(char.lower()) if char.isalnum() else 32 for char in map(chr, range(128))) + bytes(
    range(128, 256)
)
_JOINER = re.compile(r"[./-]")
_CASE_CHANGE = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CONTRACTION = re.compile(r"(?<=\w)(?:n't|'(?:s|d|m|ll|re|ve))\b")
_LONGEST_WORD = 200

_stemmer = importlib.import_module("Stemmer").Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def without_accents(text: str) -> str:
    """Without optional marks, and with full-width forms and ligatures made plain."""
    return text if text.isascii() else _NOT_ASCII.sub(_unaccented, text)


def _unaccented(found: re.Match[str]) -> str:
    bare = _OPTIONAL_MARK.sub("", unicodedata.normalize("NFKD", found[0]))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def plain(text: str) -> str:
    """Without case or accents, and with one kind of slash."""
    return without_accents(text).casefold().replace("\\", "/")


def folded(text: str) -> str:
    """Text as phrases are compared: plain, and without runs of white space."""
    return " ".join(plain(text).split())


def is_alphabetic(word: str) -> bool:
    """`str.isalpha`, for letters with their marks."""
    return word.isalpha() or (not word.isascii() and bool(_ALPHABETIC.fullmatch(word)))


def is_alphanumeric(word: str) -> bool:
    """`str.isalnum`, for letters with their marks."""
    return word.isalnum() or (not word.isascii() and bool(_ALPHANUMERIC.fullmatch(word)))


def alphanumeric_runs(text: str) -> list[str]:
    """Letters and digits with their marks, as written."""
    return _ALPHANUMERIC.findall(text)


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(UNSPACED_RUN.match(word))


def letters(word: str) -> list[str]:
    """Each with its marks: Unicode's grapheme clusters."""
    return list(word) if word.isalpha() else _LETTER.findall(word)


def tokens(text: str) -> list[str]:
    """In order and as written. A path, `.env` or `18+` is one token, and so is a run of an unspaced script."""
    return _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(text)


def words(text: str) -> list[str]:
    """Tokens in their own case, without accents, English contractions, or signs that are no part of a name."""
    text = without_accents(text).replace("\\", "/").replace("・", " ")
    if "'" in text:
        text = _CONTRACTION.sub("", text)
    return [token if token.isalnum() else _unsigned(token) for token in tokens(text)]


def _unsigned(token: str) -> str:
    bare = token.lstrip(".@").rstrip("+#")
    if token[-1] in "+#" and SIGNED_NAME.match(token, len(token.rstrip("+#")) - 1):
        return token.lstrip(".@")
    return bare


def simple_words(text: str) -> list[str]:
    """In order, in lower case and without accents. Any punctuation separates them, as in `db_pool.py`."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    return _SIMPLE_WORD.findall(spaced(text))


def spaced(text: str) -> str:
    """Composed text as its simple words, with a space for each other character. `spaced_offsets` maps back."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: "".join(map(_spaced_character, run[0])), text)
    result = text.encode().translate(_ASCII_FOLDED).decode()
    if "++" not in text and "#" not in text:
        return result
    pieces: list[str] = []
    end = 0
    for name in SIGNED_NAME.finditer(text):
        pieces += result[end : name.start()], name[0].lower()
        end = name.end()
    return "".join(pieces) + result[end:]


def spaced_offsets(text: str) -> list[int]:
    """Where in `text` each character of `spaced(text)` comes from, and last the length of `text`."""
    return [*(place for place, character in enumerate(text) for _ in _spaced_character(character)), len(text)]


@lru_cache(maxsize=2**16)
def _spaced_character(character: str) -> str:
    is_symbol = _NO_WORD.match(character) and not _OPTIONAL_MARK.match(character)
    return " " if is_symbol or character == "\u200b" else _NO_WORD.sub(" ", plain(character))


def name_parts(name: str) -> list[str]:
    """`parseHTTPReply` and `parse_HTTP_reply` both have three."""
    return [part for part in _CASE_CHANGE.split(name) if part]


def stem(word: str) -> str:
    """Snowball's English stem of a word in lower case."""
    with _stemmer_lock:
        return _stemmer.stemWord(word)


def bigrams(run: str) -> tuple[str, ...]:
    """Each pair of neighbouring letters. They stand in for the words of an unspaced script."""
    each = letters(run)
    return tuple("".join(each[start : start + 2]) for start in range(max(1, len(each) - 1)))


def terms(text: str) -> list[str]:
    """In order, with repeats and without stop words."""
    return [term for word in words(text) for term in terms_of_word(word)]


def term_key(term: str) -> int:
    """The 32 bits that stand for a term in an index."""
    return zlib.crc32(term.encode(errors="replace"))


def terms_of_word(word: str) -> tuple[str, ...]:
    return bigrams(word) if is_unspaced(word) else _terms_of_spaced(word[:_LONGEST_WORD])


@lru_cache(maxsize=50_000)
def _terms_of_spaced(word: str) -> tuple[str, ...]:
    """`src/db_pool.py` gives itself, `db_pool.py`, `src`, `dbpool`, `db`, `pool` and `py`."""
    names = _JOINER.split(word)
    found = [word.casefold(), word.rpartition("/")[2].casefold()] if "." in word or "/" in word else []
    if len(names) > 1 and not found:
        found.append(stem("".join(names).casefold()))
    for name in names:
        parts = [part.casefold() for part in name_parts(name)]
        if len(parts) > 1:
            found.append(stem("".join(parts)))
        found += [stem(part) for part in parts if part not in STOP_WORDS]
    return tuple(dict.fromkeys(found))
