"""Everything that the index needs of one file. It depends on the content and the language, never on the path."""

import hashlib
import json
import re
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.text.redact import mask_secrets
from ...core.text.terms import SIGNED_NAME, TOKENISER_VERSION, name_parts, spaced, term_key, terms_of_word, words
from ...core.version import VERSION
from .chunks import Chunk, chunks_of, source_lines
from .postings import TermCounts

Source = tuple[bytes, str]
"""A file's content and language."""

# Raise it when files are split or named differently, so that nothing cached before is trusted.
_FORMAT = 2
_GIST_CHARS = 420
_MOST_NAMES = 250_000
_PUNCTUATION = {code: chr(code) if chr(code).isalnum() or chr(code) == "_" else " " for code in range(128)}
_BOILERPLATE = re.compile(r"\s*(?:import|from \S+ import|use|using|package|require|#include)\b")


@dataclass(frozen=True, slots=True)
class Analysis:
    chunks: list[Chunk]
    gists: list[str]
    """For each chunk, the hash of its symbol and text, by which its vector is cached."""
    sizes: list[int]
    """How many of `terms` belong to each chunk's text, then to each chunk's names, then to the whole file."""
    terms: TermCounts

    def term_counts(self) -> tuple[list[TermCounts], list[TermCounts], TermCounts]:
        parts: list[TermCounts] = []
        start = 0
        for size in self.sizes:
            parts.append(TermCounts(self.terms.keys[start : start + size], self.terms.counts[start : start + size]))
            start += size
        return parts[: len(self.chunks)], parts[len(self.chunks) : -1], parts[-1]

    def to_bytes(self) -> bytes:
        heading = json.dumps([self.chunks, self.gists, self.sizes], separators=(",", ":")).encode()
        return b"".join([heading, b"\n", self.terms.keys.tobytes(), self.terms.counts.tobytes()])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        heading, _, arrays = data.partition(b"\n")
        chunks, gists, sizes = json.loads(heading)
        total = sum(sizes)
        counted = TermCounts(np.frombuffer(arrays, np.uint32, total), np.frombuffer(arrays, np.uint8, total, 4 * total))
        return cls([Chunk(*chunk) for chunk in chunks], gists, sizes, counted)


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def analysis_key(data: bytes, language: str) -> str:
    return f"{VERSION}/{_FORMAT}.{TOKENISER_VERSION}:{language}:{digest(data)}"


def count_keys(keys: Collection[int]) -> TermCounts:
    """Distinct keys, each counted once."""
    return TermCounts(np.fromiter(keys, np.uint32), np.ones(len(keys), np.uint8))


def _tallied(groups: Sequence[bytes]) -> tuple[list[int], TermCounts]:
    """The number of distinct keys in each group of packed keys, and those keys with their counts, group by group."""
    numbers = np.repeat(np.arange(len(groups), dtype=np.uint64), [len(group) // 4 for group in groups])
    pairs, counts = np.unique(numbers << np.uint64(32) | np.frombuffer(b"".join(groups), np.uint32), return_counts=True)
    sizes = np.bincount((pairs >> np.uint64(32)).astype(np.intp), minlength=len(groups))
    return sizes.tolist(), TermCounts(pairs.astype(np.uint32), np.minimum(counts, 255).astype(np.uint8))


class _PackedKeys(dict[str, bytes]):
    """The keys of each name's terms. Indexing asks for millions, and no other cache answers as fast as a dict."""

    def __missing__(self, name: str) -> bytes:
        if len(self) >= _MOST_NAMES:
            self.clear()
        packed = self[name] = array("I", map(term_key, terms_of_word(name))).tobytes()
        return packed


_packed_keys = _PackedKeys()


def _names_in(text: str) -> list[str]:
    """Identifiers and words. Unlike in prose, `a.b` is two: code has too many such chains to index them whole."""
    names = (text if text.isascii() else " ".join(words(text))).translate(_PUNCTUATION).split()
    return names + SIGNED_NAME.findall(text) if "++" in text or "#" in text else names


def _packed_keys_of(text: str) -> bytes:
    return b"".join(map(_packed_keys.__getitem__, _names_in(text)))


def term_keys(text: str) -> list[int]:
    return array("I", _packed_keys_of(text)).tolist()


def exact_key(name: str) -> int:
    """The index key for a definition of exactly this name."""
    return term_key(f"={name}")


def loose_key(name: str) -> int:
    """The index key for a definition of this name in any case style."""
    return term_key(f"~{name.replace('_', '').casefold()}")


def _name_keys(chunk: Chunk) -> bytes:
    keys = array("I", set(term_keys(chunk.symbol)))
    for symbol, _ in chunk.defines:
        *owners, name = symbol.split(".")
        keys.extend({exact_key(name), loose_key(name), *term_keys(name)})
        if owners:
            keys.append(exact_key(f"{owners[-1]}.{name}"))
    return keys.tobytes()


def gist_of(chunk: Chunk, lines: Sequence[str]) -> str:
    """What is embedded for a chunk: its symbol and opening, as the plain words that a model for prose knows."""
    body = [line[:_GIST_CHARS] for line in lines[chunk.first : chunk.last + 1] if not _BOILERPLATE.match(line)]
    text = f"{chunk.symbol} {' '.join(' '.join(body).split()[:_GIST_CHARS])}"[: 2 * _GIST_CHARS]
    return " ".join(spaced(" ".join(name_parts(text))).split())[:_GIST_CHARS]


def _with_masked_names(chunks: list[Chunk]) -> list[Chunk]:
    """A heading, or the key of an object, can hold a secret. Few files have one, so all names are checked at once."""
    names = "\n".join({name for chunk in chunks for name in (chunk.symbol, *dict(chunk.defines))})
    if mask_secrets(names) == names:
        return chunks
    return [
        chunk._replace(
            symbol=mask_secrets(chunk.symbol), defines=[(mask_secrets(name), row) for name, row in chunk.defines]
        )
        for chunk in chunks
    ]


def analyse(data: bytes, language: str) -> Analysis:
    lines = source_lines(data) or []
    chunks = _with_masked_names(chunks_of(lines, language))
    texts = ["\n".join(lines[chunk.first : chunk.last + 1]) for chunk in chunks]
    keys = list(map(_packed_keys_of, texts))
    gists = [digest(f"{chunk.symbol}\n{text}".encode()) for chunk, text in zip(chunks, texts, strict=True)]
    return Analysis(chunks, gists, *_tallied([*keys, *map(_name_keys, chunks), b"".join(keys)]))


def analyse_all(sources: list[Source]) -> list[bytes]:
    return [analyse(*source).to_bytes() for source in sources]
