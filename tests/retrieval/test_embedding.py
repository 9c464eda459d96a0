import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import respx
from pi_lore.core.settings.embedding import DEFAULT_MODEL, EmbeddingSettings
from pi_lore.memory.embedding.model_files import fetch
from pi_lore.memory.embedding.onnx_encoder import OnnxEncoder
from pi_lore.memory.embedding.service import Embedding
from pi_lore.memory.litellm_loader import load_litellm
from pi_lore.memory.projections.index.service import Index
from pi_lore.memory.retrieval.question import Question
from pi_lore.memory.retrieval.search import search
from pi_lore.memory.retrieval.types import Query

from tests.retrieval.test_index import column, table
from tests.support.lore import wait_for

HOST = "http://127.0.0.1:9/v1"
HOSTED = f"""[embedding]
provider = "litellm"
model = "openai/small"
api_base = "{HOST}"
api_key_env = "SMALL_KEY"
"""


class Host:
    """Its vectors tell only whether a text is about pictures."""

    def __init__(self):
        self.texts, self.status, self.dimensions = [], 200, 3
        self.open = threading.Event()
        self.open.set()

    def answer(self, request):
        assert request.headers["authorization"] == "Bearer small-key"
        self.open.wait(60)
        texts = json.loads(request.content)["input"]
        self.texts += texts
        vectors = [[1, 0] if "photo" in text or "image" in text else [0, 1] for text in texts]
        padding = [0] * (self.dimensions - 2)
        data = [{"object": "embedding", "index": n, "embedding": v + padding} for n, v in enumerate(vectors)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return httpx.Response(self.status, json={"object": "list", "model": "small", "data": data, "usage": usage})


@pytest.fixture
def host(lore, monkeypatch):
    monkeypatch.setenv("SMALL_KEY", "small-key")
    load_litellm()
    scripted = Host()
    with respx.mock(assert_all_called=False) as router:
        router.post(path="/v1/embeddings").mock(side_effect=scripted.answer)
        yield scripted
        scripted.open.set()
        lore.restart()  # so that no worker outlives the mock


def test_a_key_in_the_environment_sends_nothing(lore, find, everyday, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    fetch(EmbeddingSettings())
    with respx.mock(assert_all_called=False) as router:
        assert find("make images smaller")[0].memory == everyday[5]
    assert not router.calls
    assert lore.store.part(Embedding).name == DEFAULT_MODEL


def test_a_model_on_the_users_own_server_needs_its_address(lore, everyday):
    lore.configure('[embedding]\nprovider = "litellm"\nmodel = "lm_studio/nomic"')
    with respx.mock(assert_all_called=False) as router:
        assert [result.matched for result in lore.run("recall", query="photos").results] == [["lexical"]]
    assert not router.calls
    assert "embedding.api_base" in lore.store.problems["embedding"]


def test_a_missing_model_leaves_keyword_recall_and_vectors_follow_once_it_is_there(lore, find, everyday, tmp_path):
    folder = tmp_path / "my model"
    lore.configure(f"[embedding]\nmodel = '{folder}'")
    reply = lore.run("recall", query="photos")
    assert [result.matched for result in reply.results] == [["lexical"]]
    assert "keyword only" in reply.render()
    assert "keyword only" in lore.store.part(Embedding).status_lines("")[0]
    assert "tokenizer.json" in lore.store.problems["embedding"]
    files = fetch(EmbeddingSettings())
    staged = tmp_path / "staged"
    staged.mkdir()
    shutil.copy(files.tokenizer, staged)
    shutil.copy(files.model, staged / "model.onnx")
    staged.rename(folder)
    assert find("make images smaller")[0].memory == everyday[5]
    assert not lore.store.problems


def test_switching_embedding_off_or_mistyping_a_model_keeps_the_vectors(lore, find, everyday):
    find("anything")
    for settings in ('provider = "none"', 'model = "/no/such/folder"'):
        lore.configure(f"[embedding]\n{settings}")
        assert [hit.cosine for hit in find("photos")] == [None]
        assert column(lore, "model") == [DEFAULT_MODEL] * len(everyday)


def test_a_new_model_embeds_again_in_the_background_while_recall_stays_up(lore, find, everyday, host):
    find("anything")
    host.open.clear()
    lore.configure(HOSTED)
    query = Query(Question("photos", 0), lore.call().project)
    assert [(hit.memory, hit.cosine) for hit in search(lore.call().memories, query).hits] == [(everyday[5], None)]
    host.open.set()

    def models():
        """The column is missing for a moment, between its removal and its return."""
        return [row.get("model") for row in table(lore).to_arrow().to_pylist()]

    wait_for(lambda: models() == ["openai/small"] * len(everyday), "the new vectors")
    assert [(hit.memory, round(hit.cosine)) for hit in find("an image")] == [(everyday[5], 1)]


def test_a_failing_host_shows_in_status_and_secrets_in_a_query_are_not_sent(lore, find, everyday, host):
    host.status = 429
    lore.configure(HOSTED)
    token = "ghp_" + "a1B2" * 9
    assert find(f"photos {token}")[0].memory == everyday[5]
    assert "openai/small" in lore.store.problems["embedding"]
    assert lore.store.part(Index).status("")["unembedded"] == len(everyday)
    host.status = 200
    assert find("an image")[0].memory == everyday[5]
    assert "embedding" not in lore.store.problems
    assert any(text.startswith("photos") for text in host.texts)
    assert not any(token in text for text in host.texts)


def test_another_model_under_the_same_name_replaces_the_vectors(lore, find, everyday, host):
    lore.configure(HOSTED)
    find("anything")
    host.dimensions = 5
    lore.add_episode("One more turn")
    assert find("an image")[0].memory == everyday[5]
    assert [len(passages[0]) for passages in column(lore, "vector")] == [5] * (len(everyday) + 1)


def test_a_query_does_not_queue_behind_documents_and_is_cached(lore, monkeypatch):
    embedding, encode = lore.store.part(Embedding), OnnxEncoder._encode
    started, finish = threading.Event(), threading.Event()

    def held(self, text, max_tokens):
        if text == "document":
            started.set()
            assert finish.wait(60)
        return encode(self, text, max_tokens)

    monkeypatch.setattr(OnnxEncoder, "_encode", held)
    with ThreadPoolExecutor(1) as pool:
        documents = pool.submit(embedding.documents, ["document"])
        started.wait(60)
        vector = embedding.query("question")
        assert not documents.done()
        finish.set()
    assert documents.result() @ vector < 0.9
    assert embedding.query("question") is vector
    assert lore.run("stats").embedding_cache.model_dump() == {"hits": 1, "misses": 1, "hit_rate": 0.5}


def test_a_hosted_embedder_gets_nothing_that_a_local_model_saw(lore, host):
    lore.configure(HOSTED.replace(HOST, "https://embeddings.example/v1"))
    local = lore.add_episode("Resize the payroll photo", provider="ollama", model="qwen")
    lore.add_episode("Resize the product photo", provider="acme", model="big")
    lore.store.part(Index).drain()
    caller = {"surface": "tool", "model": {"provider": "ollama", "id": "qwen"}}
    assert lore.run("recall", caller, query="payroll").results[0].id == local.id
    assert [text for text in host.texts if "payroll" in text or "product" in text] == ["Resize the product photo"]
