import errno
import os
import shutil
from unittest.mock import Mock

import lancedb
import pytest
from pi_lore.core.errors import StoreError
from pi_lore.core.records.episode import Episode
from pi_lore.memory.embedding.service import Embedding
from pi_lore.memory.projections.index.features import Features
from pi_lore.memory.projections.index.service import Index
from pi_lore.memory.retrieval.question import Question
from pi_lore.memory.retrieval.search import search
from pi_lore.memory.retrieval.types import Query
from pi_lore.memory.store import Store

from tests.support.lore import wait_for

KEYWORDS_ONLY = '[embedding]\nprovider = "none"'


def table(lore):
    return lancedb.connect(lore.store.paths.episodes).open_table("memory")


def column(lore, name):
    return sorted(value for value in table(lore).to_arrow()[name].to_pylist() if value is not None)


def embedded_ids(lore):
    return sorted(row["id"] for row in table(lore).to_arrow().to_pylist() if row["vector"])


def stop_background(lore):
    index = lore.store.part(Index)
    index._writer.stop(60)
    index._embedder.stop(60)


def prompt_hits(lore, text):
    return search(lore.call().memories, Query(Question(text, 2_000_000_000), lore.call().project)).hits


def test_a_prompt_finds_the_last_write_by_word_and_by_meaning_without_the_background(lore):
    stop_background(lore)
    turn = lore.add_episode("Which database should hold the orders?", "SQLite.")
    assert [hit.memory for hit in prompt_hits(lore, "sqlite")] == [turn]
    assert [hit.matched for hit in prompt_hits(lore, "what storage engine keeps purchases")] == [("semantic",)]


def test_plain_lancedb_searches_the_table_as_the_manual_shows(lore, find, everyday):
    find("anything")
    vector = lore.store.part(Embedding).query("make images smaller")
    memory = table(lore)
    [nearest] = memory.search(vector).distance_type("cosine").where("kind = 'episode'").limit(1).to_list()
    assert (nearest["prompt"], nearest["reply"]) == (everyday[5].prompt, everyday[5].reply)
    assert [row["id"] for row in memory.search("dutch footer", query_type="fts").to_list()] == [everyday[4].id]


def test_in_a_large_scope_lancedb_finds_the_candidates(lore, find, everyday, monkeypatch):
    monkeypatch.setattr("pi_lore.memory.retrieval.candidates._SMALL_SCOPE", 5)
    monkeypatch.setattr("pi_lore.memory.retrieval.candidates._SHORT_LIST", 5)
    monkeypatch.setattr("pi_lore.memory.retrieval.candidates._SAMPLE", 1)
    monkeypatch.setattr("pi_lore.memory.retrieval.candidates._PER_SOURCE", 1)
    owner = lore.call().project.id
    with lore.store.journal.change("import", at=1) as change:
        for n in range(300):
            change.put(Episode(id=f"{n:032x}", owner=owner, at=1e9 + n * 86_400, prompt=f"Close ticket{n}"))
        for n in range(10):
            change.put(Episode(id=f"f{n:031x}", owner="o'ther", at=n, prompt="make images smaller in Dutch"))
    index = lore.store.part(Index)
    index.drain()
    index.purge([])  # indexes every row now, so none is a candidate just for being new
    assert {each.index_type for each in table(lore).list_indices()} >= {"FTS", "IvfRq"}
    for _ in ("live", "after a restart"):
        [by_meaning] = find("make images smaller", limit=1)
        assert (by_meaning.memory.text, "lexical" in by_meaning.matched) == (everyday[5].text, False)
        assert find("what happened on 2001-09-19", limit=1)[0].memory.prompt == "Close ticket10"
        assert [hit.memory for hit in find("Dutch", only_ids=[turn.id for turn in everyday], limit=1)] == [everyday[4]]
        lore.restart()
    lore.configure(KEYWORDS_ONLY)
    [by_word] = find("Dutch", limit=1)
    assert (by_word.memory, by_word.shared_terms) == (everyday[4], {"dutch": 1})
    assert everyday[4] not in [hit.memory for hit in find("Dutch", exclude_ids=[everyday[4].id])]
    latest = lore.add_episode("Feed the axolotl")
    assert prompt_hits(lore, "axolotl")[0].memory == latest


def test_a_prompt_does_not_wait_for_lancedb_to_load_and_the_background_loads_it(lore, find, everyday, monkeypatch):
    monkeypatch.setattr("pi_lore.memory.retrieval.candidates._SMALL_SCOPE", 2)
    find("anything")
    with monkeypatch.context() as patch:
        patch.setattr("pi_lore.memory.projections.index.service._TABLE_AFTER_SECONDS", 600)
        patch.setattr(lancedb, "connect", Mock(side_effect=AssertionError))
        lore.restart()
        assert prompt_hits(lore, "make images smaller")[0].memory == everyday[5]
        assert prompt_hits(lore, "Dutch")[0].memory == everyday[4]
        latest = lore.add_episode("Feed the axolotl")
        lore.close()
    assert latest.id not in column(lore, "id")
    monkeypatch.setattr("pi_lore.memory.projections.index.service._TABLE_AFTER_SECONDS", 0.2)
    lore.store = Store(lore.store.paths)
    lore.store.part(Index)
    wait_for(lambda: latest.id in column(lore, "id"), "the table to catch up")


def test_the_vector_index_and_its_files_do_not_grow_with_each_upkeep(lore, find, everyday, monkeypatch):
    monkeypatch.setattr("pi_lore.memory.projections.index.mirror._COMMITS_BETWEEN_UPKEEP", 1)
    monkeypatch.setattr("pi_lore.memory.projections.index.table._MOST_SEGMENTS", 2)
    for number in range(8):
        lore.add_episode(f"Close ticket{number}")
        find("anything")
    [index] = (each for each in table(lore).list_indices() if each.columns == ["vector"])
    assert index.num_segments <= 2
    assert table(lore).stats()["fragment_stats"]["num_fragments"] <= 3
    assert embedded_ids(lore) == column(lore, "id")


def test_lancedb_follows_replacement_and_removal_with_one_row_each(lore, find, everyday):
    find("anything")
    fuller = everyday[0].model_copy(update={"reply": "It is teal now."})
    with lore.store.journal.change("capture", at=1) as change:
        change.put(fuller)
        change.put(everyday[2].model_copy(update={"outcome": "abandoned"}))
        change.remove(everyday[1].id)
    for _ in ("live", "after a restart"):
        assert find("teal")[0].memory == fuller
        assert not any(hit.lexical for hit in find("stylesheet pagination"))
        wanted = sorted(turn.id for turn in everyday if turn != everyday[1])
        assert column(lore, "id") == embedded_ids(lore) == wanted
        assert fuller.reply in column(lore, "reply")
        lore.restart()


def test_a_restart_embeds_nothing_again_and_catches_up_on_what_it_missed(lore, find, everyday):
    find("anything")
    version = table(lore).version
    lore.restart()
    assert find("make images smaller")[0].memory == everyday[5]
    assert table(lore).version == version
    lore.restart()
    with lore.store.journal.change("forget", at=1) as change:
        change.remove(everyday[5].id)
    missed = lore.add_episode("Shrink the thumbnails")
    assert find("make images smaller")[0].memory == missed
    assert everyday[5].id not in column(lore, "id")


def empty_newest_manifest(folder):
    """Its name is its version, or in Lance's newer scheme, that counted down from the largest 64-bit number."""
    manifests = folder.glob("memory.lance/_versions/*.manifest")
    max(manifests, key=lambda path: min(int(path.stem), 2**64 - 1 - int(path.stem))).write_bytes(b"")


def garble(pattern):
    return lambda folder: [path.write_bytes(b"junk" * 50) for path in folder.glob(pattern)]


@pytest.mark.parametrize(
    "damage",
    [
        empty_newest_manifest,
        garble("*/_versions/*"),
        garble("memory.lance/data/*"),
        lambda folder: shutil.rmtree(folder / "memory.lance"),
        shutil.rmtree,
        garble("features.db"),
        lambda folder: (folder / "features.db").unlink(),
    ],
    ids=["empty manifest", "garbled manifests", "garbled data", "no table", "no folder", "bad features", "no features"],
)
def test_damage_is_repaired_from_the_journal(lore, find, everyday, damage):
    find("anything")
    lore.close()
    damage(lore.store.paths.episodes)
    lore.store = Store(lore.store.paths)
    best = find("make images smaller")[0]
    assert (best.memory, "words" in best.signals) == (everyday[5], True)
    assert column(lore, "id") == embedded_ids(lore) == sorted(turn.id for turn in everyday)
    assert list(lore.store.problems) == ["repaired episodes"]
    if damage is empty_newest_manifest:
        assert [kept.suffix for kept in lore.store.paths.damaged.iterdir()] == [".manifest"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EIO])
def test_a_full_or_failing_disk_is_not_taken_for_damage(lore, find, everyday, monkeypatch, code):
    find("anything")
    lore.restart()
    with monkeypatch.context() as patch:
        patch.setattr(lancedb, "connect", Mock(side_effect=RuntimeError(f"IO: {os.strerror(code)}")))
        with pytest.raises(StoreError, match="left as it is"):
            find("photos")
    assert find("photos")[0].memory == everyday[5]
    assert not lore.store.paths.damaged.exists()


def test_a_folder_deleted_under_a_running_store_is_rebuilt(lore, find, everyday):
    find("anything")
    stop_background(lore)
    shutil.rmtree(lore.store.paths.episodes)
    assert prompt_hits(lore, "make images smaller")[0].memory == everyday[5]
    lore.store.part(Index).drain(vectors=False)
    assert len(column(lore, "id")) == len(everyday)


def test_a_rebuild_makes_new_files_that_find_the_same(lore, find, everyday):
    find("anything")
    files = set(lore.store.paths.episodes.glob("memory.lance/data/*"))
    lore.store.part(Index).rebuild()
    assert find("make images smaller")[0].memory == everyday[5]
    assert files.isdisjoint(lore.store.paths.episodes.glob("memory.lance/data/*"))
    assert embedded_ids(lore) == sorted(turn.id for turn in everyday)


def test_purge_leaves_no_erased_text_in_any_file(lore, find, everyday):
    secret = lore.add_episode("The code word that opens the garden gate is zanzibar-xylophone")
    find("anything")

    def files_with(word):
        return [p for p in lore.store.paths.episodes.rglob("*") if p.is_file() and word in p.read_bytes()]

    [signs] = Features(lore.store.paths.episodes).binary_word_vectors([secret.id]).values()
    signs = signs[-32:]
    assert files_with(b"zanzibar-xylophone")
    assert files_with(signs)
    with lore.store.journal.change("erase", at=1) as change:
        change.erase(secret.id, "episode", secret.owner)
    assert lore.store.part(Index).purge([secret]) == []
    assert not files_with(b"zanzibar-xylophone")
    assert not files_with(signs)
    assert files_with(b"brand blue"), "the text that is left can still be seen in the files"
    assert find("zanzibar") == []


def test_upkeep_merges_single_writes_by_itself(lore, find):
    lore.configure(KEYWORDS_ONLY)
    for number in range(60):
        lore.add_episode(f"turn{number}")
        lore.store.part(Index).drain()
    folder = lore.store.paths.episodes / "memory.lance"
    wait_for(lambda: len(list(folder.glob("data/*"))) < 20, "old fragments to be deleted")
    assert find("turn7")[0].memory.prompt == "turn7"
    assert len(column(lore, "id")) == 60


def test_a_prompt_does_not_wait_for_a_large_import_but_a_search_on_request_does(lore):
    lore.configure(KEYWORDS_ONLY)
    lore.store.part(Index).drain()
    stop_background(lore)
    owner = lore.call().project.id
    with lore.store.journal.change("import", at=1) as change:
        for n in range(200):
            change.put(Episode(id=f"{n:032x}", owner=owner, at=n, prompt=f"turn{n}"))
    prompt_hits(lore, "turn7")
    assert lore.store.part(Index).status(owner)["unindexed"] > 100
    assert [result.text for result in lore.run("recall", query="turn7").results] == ["turn7"]
