"""Ranking a work tree's files, and the chunks in each, by keywords, names, paths and meaning."""

import re
from dataclasses import dataclass

import numpy as np
import regex

from ...core.text.terms import simple_words
from ...memory.embedding.encoder import Floats
from ...memory.projections.index.arrays import Mask, best, with_room
from ...memory.retrieval.bm25 import idf
from .analysis import exact_key, loose_key, term_keys
from .roles import Role
from .table import KINDS, ROLES, ChunkTable, IndexedFile

WEIGHTS = {
    "text": 0.7,
    "name": 0.5,
    "meaning": 1.0,
    "definition": 2.0,
    "mention": 0.5,
    "file_text": 0.7,
    "file_meaning": 0.7,
    "stem": 0.9,
    "folder": 0.2,
}
ROLE_WEIGHTS: dict[Role, float] = {
    "source": 1.0,
    "declaration": 0.75,
    "test": 0.5,
    "example": 0.5,
    "document": 0.5,
    "other": 0.45,
    "dependency": 0.45,
}
# A query that asks for tests, examples or documents removes that role's penalty.
_ASKS_FOR: dict[Role, re.Pattern[str]] = {
    "test": re.compile(
        r"(?i)\b(?:tests|specs|test cases?|unit test|tested|test (?:for|of|that))\b|\btest_|\bTest[A-Z]"
    ),
    "example": re.compile(r"(?i)\b(?:examples?|demos?|benchmarks?)\b"),
    "document": re.compile(r"(?i)\b(?:readme|docs|documentation|documented|changelog|guide)\b"),
}
_SYMBOL = regex.compile(r"[A-Za-z_$][\w$]*(?:(?:\.|::|#|->|\\)[A-Za-z_$][\w$]*)*[?!]?")
_DECLARING = re.compile(r"^(?:class|def|func|function|fn|struct|interface|enum|trait|type) (?=\S+$)|\(\)$|^`|`$")
_LOOKS_LIKE_CODE = re.compile(r"\w_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\.|::|#")
# Where several things have one name, a type is the likeliest to be meant, and a variable or prototype the least.
_KIND_WEIGHTS = np.array([{"type": 1.0, "function": 0.85}.get(kind, 0.7) for kind in KINDS], np.float32)
_TYPE = KINDS.index("type")
_MOST_TERMS = 48
_QUERY_CHARS = 2000
# Below this, a chunk that shares no word with the query is taken to be unrelated.
_LEAST_COSINE = 0.3
_MEANING_FLOOR = 0.1
_LEAST_VECTOR_SHARE = 0.7
_SHORTENED = 0.7
_ALSO = 2
_ALSO_SHARE = 0.7


@dataclass(frozen=True)
class Ranked:
    file: IndexedFile
    score: float
    chunks: list[int]
    """Positions in the file's chunks, best first."""


def _scaled(scores: Floats, weights: Floats, least_top: float = 0) -> Floats:
    """Scale so that the top role-weighted score is 1. `least_top` keeps it below 1 when all scores are weak."""
    top = float(np.max(scores * weights, initial=least_top))
    return np.minimum(scores / top, 1.2) if top > 0 else scores


def symbols_in(query: str) -> tuple[list[str], bool]:
    """The names whose definitions the query may want, and whether it is nothing but one name."""
    bare = _DECLARING.sub("", query.strip())
    is_lookup = _SYMBOL.fullmatch(bare) is not None
    found = [
        match[0]
        for match in _SYMBOL.finditer(bare)
        if is_lookup or _LOOKS_LIKE_CODE.search(match[0]) or (match.start() and match[0].istitle())
    ]
    return [re.sub(r"::|#|->|\\", ".", name) for name in found[:8]], is_lookup


def _definitions(table: ChunkTable, symbols: list[str], scope: Mask) -> Floats:
    """For each chunk, how surely it is the definition of one of `symbols`."""
    strength = np.zeros(len(scope), np.float32)
    for symbol in symbols:
        *owners, name = symbol.split(".")
        keys = [loose_key(name), exact_key(name), exact_key(".".join([*owners[-1:], name]))]
        for rows, sureness in zip(table.chunk_names.score(keys, scope).holders, (0.4, 0.6, 1.0), strict=True):
            chunks = table.chunks[rows]
            is_member = (chunks["depth"] > 0) & (not owners)
            weight = _KIND_WEIGHTS[chunks["kind"]] * np.where(is_member & (chunks["kind"] != _TYPE), 0.7, 1)
            strength[rows] = np.maximum(strength[rows], sureness * weight)
    return strength


def _best_of_file(table: ChunkTable, scores: Floats) -> Floats:
    top = np.zeros(len(table.files), np.float32)
    rows = np.flatnonzero(scores > 0)
    np.maximum.at(top, table.chunks["file"][rows], scores[rows])
    return top


def _path_scores(table: ChunkTable, query: str, rarities: dict[int, float], files: Mask) -> tuple[Floats, Floats]:
    """How well each file's name, and its folders, match the query, from 0 to 1.

    A name may shorten a word (`auth`) or join two (`staticfiles`).
    """
    total = sum(rarities.values()) or 1
    shares = {key: value / total for key, value in rarities.items()}
    words = simple_words(query)[:_MOST_TERMS]
    variants: dict[int, float] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        own, next_share = (sum(shares.get(key, 0) for key in term_keys(part)) for part in (word, following))
        if own:
            variants |= {key: _SHORTENED * own for end in range(4, len(word) - 2) for key in term_keys(word[:end])}
            variants |= dict.fromkeys(term_keys(word + following) if next_share else [], own + next_share)
    weights = variants | shares
    matched, of_query, in_folders = (np.zeros(len(files), np.float32) for _ in range(3))
    for rows, weight in zip(table.file_stems.score(list(weights), files).holders, weights.values(), strict=True):
        matched[rows] += 1
        of_query[rows] += weight
    for rows, weight in zip(table.file_folders.score(list(weights), files).holders, weights.values(), strict=True):
        in_folders[rows] += weight
    of_name = np.minimum(matched / table.files["stem_terms"], 1)
    return np.sqrt(of_name * np.minimum(of_query, 1)).astype(np.float32), in_folders


def _has_enough_vectors(table: ChunkTable, favoured: Mask) -> bool:
    """A few vectors rank worse than none, since they favour whichever files were embedded first."""
    return bool(favoured.any() and np.mean(table.chunks["vector"][favoured] > 0) >= _LEAST_VECTOR_SHARE)


def _meaning(
    table: ChunkTable, cosines: Floats, stand_in: Floats, priors: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Semantic scores by chunk and by file. A file is about the query if many of its chunks are, for its size."""
    file_of, file_count = table.chunks["file"], len(table.files)
    by_chunk = _scaled(np.maximum(cosines - _MEANING_FLOOR, 0), priors[0], _LEAST_COSINE)
    by_chunk = np.where(table.chunks["vector"] > 0, by_chunk, stand_in)
    mass = np.bincount(file_of, np.square(np.square(by_chunk)), file_count)
    mass /= np.sqrt(np.bincount(file_of, None, file_count) + 3)
    return by_chunk, np.sqrt(_scaled(mass.astype(np.float32), priors[1]))


def rank(
    table: ChunkTable, query: str, by_vector: Floats | None, limit: int, within: Mask | None = None
) -> list[Ranked]:
    """`by_vector` is the query's cosine with each of the table's vectors."""
    query = query[:_QUERY_CHARS]
    if not len(table.chunks):
        return []
    file_of = table.chunks["file"].astype(np.intp)
    files: Mask = table.files["alive"].copy() if within is None else table.files["alive"] & within
    scope: Mask = files[file_of]
    lifted = {role for role, asks in _ASKS_FOR.items() if asks.search(query)}
    by_role = np.array([1.1 if role in lifted else ROLE_WEIGHTS[role] for role in ROLES], np.float32)
    file_prior: Floats = by_role[table.files["role"]]
    prior = file_prior[file_of]
    keys = list(dict.fromkeys(term_keys(query)))[:_MOST_TERMS]
    symbols, is_lookup = symbols_in(query)

    keywords = table.chunk_texts.score(keys, scope)
    text = _scaled(keywords.scores, prior)
    chunk_scores = WEIGHTS["text"] * text + WEIGHTS["name"] * _scaled(
        table.chunk_names.score(keys, scope).scores, prior
    )
    chunk_scores += WEIGHTS["definition" if is_lookup else "mention"] * _definitions(table, symbols, scope)
    searched = int(np.count_nonzero(scope))
    rarities = {key: idf(max(1, len(rows)), searched) for key, rows in zip(keys, keywords.holders, strict=True)}
    named, in_folders = _path_scores(table, query, rarities, files)
    file_scores = WEIGHTS["stem"] * named + WEIGHTS["folder"] * in_folders
    file_scores += WEIGHTS["file_text"] * _scaled(table.file_texts.score(keys, files).scores, file_prior)
    related = (chunk_scores > 0) | (named > 0)[file_of]

    if by_vector is not None and _has_enough_vectors(table, scope & (prior == prior[scope].max(initial=0))):
        cosines: Floats = with_room(by_vector, len(table.vectors.rows) + 1)[table.chunks["vector"]] * scope
        related |= cosines > _LEAST_COSINE
        # Until a chunk has a vector, its keyword score stands in for its semantic score.
        by_chunk, by_file = _meaning(table, cosines, 0.8 * text, (prior, file_prior))
        chunk_scores += WEIGHTS["meaning"] * by_chunk
        file_scores += WEIGHTS["file_meaning"] * by_file

    chunk_scores[table.chunks["is_test"]] *= by_role[ROLES.index("test")]
    chunk_scores = np.where(related & scope, chunk_scores + 1e-6, 0).astype(np.float32)
    top = _best_of_file(table, chunk_scores)
    totals = np.where(top > 0, (top + file_scores) * file_prior, 0)
    ranked: list[Ranked] = []
    for number in map(int, best(totals, min(limit, int(np.count_nonzero(totals))))):
        file = table.numbered[number]
        own = chunk_scores[file.first_row : file.first_row + len(file.chunks)]
        ranked.append(Ranked(file, float(totals[number]), _distinct(file, own)))
    return ranked


def _distinct(file: IndexedFile, scores: Floats) -> list[int]:
    """A file's best chunks, each of another symbol."""
    chosen: dict[str, int] = {}
    for position in map(int, best(scores, 4 * _ALSO)):
        if scores[position] >= _ALSO_SHARE * scores.max():
            chosen.setdefault(file.chunks[position].symbol or str(position), position)
    return list(chosen.values())[: 1 + _ALSO]
