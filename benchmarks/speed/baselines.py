"""What turn start is compared with: the least that any vector search must do, and mem0's local search."""

import importlib
import importlib.util
import os
import tempfile
import uuid
from collections.abc import Sequence
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from pi_lore.core.settings.embedding import EmbeddingSettings
from pi_lore.memory.embedding.encoder import Floats, unit
from pi_lore.memory.embedding.model_files import fetch
from pi_lore.memory.embedding.onnx_encoder import OnnxEncoder
from pi_lore.memory.embedding.service import PASSAGE_TOKENS, QUERY_TOKENS

from ..support import milliseconds

_DIMENSIONS = 384
_MEM0_PROMPTS = 30


class Baselines:
    """The stored vectors are random: the time of an exhaustive scan does not depend on them."""

    def __init__(self, rows: int) -> None:
        self._encoder = OnnxEncoder(fetch(EmbeddingSettings()), "mean")
        self._vectors = unit(np.random.default_rng(0).standard_normal((rows, _DIMENSIONS), np.float32))

    def floor(self, prompt: str) -> float:
        """Milliseconds for one query embedding and one scan. `einsum` stays on one thread, as the daemon does."""
        return milliseconds(lambda: np.argpartition(np.einsum("ij,j->i", self._vectors, self._embed(prompt)), -10))

    def bare_embedding(self, passages: Sequence[str]) -> float:
        return milliseconds(lambda: self._encoder.encode(passages, "", PASSAGE_TOKENS))

    def mem0(self, texts: Sequence[str], prompts: Sequence[str]) -> list[float]:
        """Milliseconds for each search, with the same model and no LLM. Empty if mem0 is not installed."""
        if importlib.util.find_spec("mem0") is None:
            return []
        quiet = {"MEM0_TELEMETRY": "False", "HF_HUB_OFFLINE": "1", "OPENAI_API_KEY": "unused"}
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, quiet, MEM0_DIR=folder):
            qdrant = {"path": f"{folder}/qdrant", "embedding_model_dims": _DIMENSIONS}
            config = {"vector_store": {"provider": "qdrant", "config": qdrant}, "history_db_path": f"{folder}/history"}
            memory = importlib.import_module("mem0").Memory.from_config(config)
            memory.embedding_model = SimpleNamespace(embed=self._embed_for_mem0)
            payloads = [{"data": text, "user_id": "user"} for text in texts]
            memory.vector_store.insert(self._vectors.tolist(), payloads, [str(uuid.uuid4()) for _ in texts])
            times = [
                milliseconds(lambda prompt=prompt: memory.search(prompt, top_k=10, filters={"user_id": "user"}))
                for prompt in prompts[:_MEM0_PROMPTS]
            ]
            memory.vector_store.client.close()
        return times

    def _embed(self, text: str) -> Floats:
        return self._encoder.encode([text], "", QUERY_TOKENS)[0].vector

    def _embed_for_mem0(self, text: str, purpose: str = "") -> list[float]:
        return self._embed(text).tolist()
