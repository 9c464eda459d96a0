"""A local model, run with onnxruntime."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .encoder import Encoded, Floats, unit
from .foreign import is_foreign
from .model_files import ModelFiles

# Multilingual vocabularies have over 100,000 entries, and English ones about 30,000 to 50,000.
_LARGEST_ENGLISH_VOCABULARY = 60_000
_MOST_CHARS_PER_TOKEN = 12


class OnnxEncoder:
    """Each text runs alone on its caller's thread.

    So a query never waits for background work, nothing is spent on padding, and a quantized model's answer does not
    depend on what else was in a batch.
    """

    is_local = True

    def __init__(self, files: ModelFiles, pooling: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        options.log_severity_level = 4
        self._session = runtime.InferenceSession(str(files.model), options, providers=["CPUExecutionProvider"])
        self._inputs: list[str] = [given.name for given in self._session.get_inputs()]
        self._tokenizer = importlib.import_module("tokenizers").Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._english_only: bool = self._tokenizer.get_vocab_size() < _LARGEST_ENGLISH_VOCABULARY
        self._pooling = pooling

    def encode(self, texts: Sequence[str], prefix: str, max_tokens: int) -> list[Encoded]:
        return [self._encode(prefix + text[: max_tokens * _MOST_CHARS_PER_TOKEN], max_tokens) for text in texts]

    def _encode(self, text: str, max_tokens: int) -> Encoded:
        pieces = self._tokenizer.encode(text, add_special_tokens=False)
        pieces.truncate(max_tokens)
        tokens = self._tokenizer.post_process(pieces)
        ids = np.array([tokens.ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output: Floats = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        words, starts, sizes = _words(text, tokens)
        foreign = self._english_only and is_foreign(words, sizes)
        if output.ndim == 1:  # the model pools by itself
            return Encoded(unit(output), foreign=foreign)
        vector = unit(output[0] if self._pooling == "cls" else output.mean(axis=0))
        if not words:
            return Encoded(vector, foreign=foreign)
        return Encoded(vector, words, np.add.reduceat(output[: starts[-1] + sizes[-1]], starts), foreign)


def _words(text: str, tokens: Any) -> tuple[tuple[str, ...], list[int], list[int]]:
    """The words that the tokens make up, with the first token of each and its number of tokens."""
    spans: list[list[int]] = []
    starts: list[int] = []
    sizes: list[int] = []
    previous = None
    for position, (word, (start, end)) in enumerate(zip(tokens.word_ids, tokens.offsets, strict=True)):
        if word is None:
            continue
        if word != previous:
            spans.append([start, end])
            starts.append(position)
            sizes.append(0)
        spans[-1][1] = end
        sizes[-1] += 1
        previous = word
    return tuple(text[start:end].strip().lower() for start, end in spans), starts, sizes
