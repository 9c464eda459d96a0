"""The index of a store. It follows the journal: by keyword at once, and by vector in the background."""

import itertools
import shutil
import threading
import time
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ....core.errors import StoreError
from ....core.records.memory import Memory
from ....core.text import plural
from ...embedding.encoder import Floats
from ...embedding.service import RETRY_SECONDS, Embedding
from ...journal.events import Event
from ...reader import Reader
from ...store import Projection, Store
from .entries import Embedded, digest_of, embedded_of, entry_of
from .features import Partition
from .mirror import MOST_UNINDEXED, IndexMirror
from .passages import MOST_EMBEDDED_CHARS, Passage, passages_of
from .vectors import mean_vector

Progress = Callable[[int, int], None]

_ENTRIES_PER_STEP = 32
# During an import, entries are saved and indexed in batches of this size.
_ENTRIES_PER_SAVE = 4096
# A turn is usually embedded within this time, so waiting lets its row be written only once.
_SAVE_AFTER_SECONDS = 1.0
_MEMORIES_PER_EMBEDDING = 48
_BATCH_CHARS = 100_000
# The most that a prompt embeds before it searches, which takes up to about 150 ms.
_FEW_UNEMBEDDED = 16
_PROMPT_CHARS = 5000
# The most pending writes that a search indexes first. The background indexes the rest, newest first.
_PROMPT_BACKLOG = 48
_PATIENT_BACKLOG = 5000
_LONGEST_GIVE_WAY_SECONDS = 0.05
# Importing LanceDB holds the interpreter for seconds, so it waits for the prompt that may have started the daemon.
_TABLE_AFTER_SECONDS = 10.0
_REST_OF_A_PROMPT_SECONDS = 0.5


class Index(Projection):
    """Locks nest in this order: `_embedding_lock`, `_reading_lock`, `_opening_lock`, the mirror's."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._embedding = store.part(Embedding)
        self._mirror: IndexMirror | None = None
        self._unread: dict[str, None] = {}
        """Ids that the mirror is behind on, oldest first."""
        self._save_at: float | None = None
        self._table_at = time.monotonic() + _TABLE_AFTER_SECONDS
        self._has_loaded_model = False
        self._model_name = self._embedding.name
        self._unread_lock = threading.Lock()
        self._reading_lock = threading.Lock()
        self._opening_lock = threading.Lock()
        self._embedding_lock = threading.Lock()
        self._no_search = threading.Event()
        self._no_search.set()
        self._writer = store.worker("index", self._write_behind)
        self._embedder = store.worker("vectors", self._embed_behind)

    def open(self) -> None:
        self._writer.wake()
        self._embedder.wake()

    def apply(self, events: list[Event]) -> None:
        with self._unread_lock:
            self._unread.update(dict.fromkeys(event.memory_id for event in events))
        self._writer.wake()

    @contextmanager
    def searching(self, *, patient: bool = False) -> Generator[IndexMirror]:
        """The index with recent writes in it. Background work gives way meanwhile."""
        mirror = self._open()
        if self._model_name != (name := self._embedding.name):  # nothing watches the settings
            self._model_name = name
            self._embedder.wake()
        self._no_search.clear()
        try:
            if patient or len(self._unread) <= _PROMPT_BACKLOG:
                self._read_for_search(_PATIENT_BACKLOG if patient else _PROMPT_BACKLOG)
            yield mirror
            if not mirror.has_table and sum(part.size for part in mirror.features.partitions()) > MOST_UNINDEXED:
                self._table_at = min(self._table_at, time.monotonic() + _REST_OF_A_PROMPT_SECONDS)
                self._writer.wake()
        except OSError as error:
            if mirror.is_sound:
                raise
            self._writer.wake()
            raise StoreError(f"Cannot read the search index ({error}). It is being repaired; try again.") from error
        finally:
            self._no_search.set()

    def embed_latest(self, mirror: IndexMirror, scope: Collection[Partition], *, patient: bool) -> None:
        """Embed on this thread the few memories in scope that lack vectors, such as the last turn before a restart."""
        model = self._embedding.name
        ids = mirror.features.unembedded(model, _FEW_UNEMBEDDED + 1, scope) if patient or self._is_local else []
        if 0 < len(ids) <= _FEW_UNEMBEDDED:
            if embedded := self._embed(self._within(ids, _BATCH_CHARS if patient else _PROMPT_CHARS), model):
                with suppress(StoreError):  # the search can go on, and the worker reports the error
                    mirror.add_vectors(model, embedded)
            self._writer.wake()

    def drain(
        self, vectors: bool = True, progress: Progress | None = None, cancelled: threading.Event | None = None
    ) -> None:
        """Return once all that the journal holds can be found, by vector too if there is an embedder.

        `progress` is given the number done and the total.
        """
        cancelled = cancelled or threading.Event()
        self._catch_up(cancelled)
        total = self._unembedded()
        while vectors and not cancelled.is_set() and self._embed_some():
            if progress:
                progress(max(total - self._unembedded(), 0), total)
        self._save(cancelled)

    def vectors(self, ids: Collection[str]) -> dict[str, Floats]:
        """One unit vector for each of these memories that has any."""
        features = (self._mirror or self._open()).features
        stored = features.passages(ids) if ids and features.model.name == self._embedding.name else {}
        return {key: mean for key, own in stored.items() if (mean := mean_vector(*own)) is not None}

    def rebuild(self) -> None:
        """Delete the index, vectors included, and start building it again."""
        with self._opening_lock:
            if self._mirror:
                self._mirror.close(save=False)
                self._mirror = None
            if self.store.paths.episodes.exists():
                shutil.rmtree(self.store.paths.episodes)
        self.open()

    def purge(self, erased: Sequence[Memory]) -> list[str]:
        """Call after the journal's change. It leaves nothing of a removed or replaced record in the index's files."""
        self._catch_up(threading.Event())
        self._open().purge()
        return []

    def status(self, project_id: str) -> dict[str, Any]:
        if self._mirror and not self._mirror.is_sound:
            self._writer.wake()
        return {"unindexed": self._unindexed(), "unembedded": self._unembedded()}

    def status_lines(self, project_id: str) -> list[str]:
        waiting = {"keyword search": self._unindexed(), "vectors": self._unembedded()}
        return [f"Waiting for {what}: {plural(n, 'memory', 'memories')}" for what, n in waiting.items() if n]

    def close(self) -> None:
        if self._mirror:
            self._mirror.close(save=not self.store.database.is_displaced)

    def _open(self) -> IndexMirror:
        """The mirror, opened again after a failure or when its folder has gone."""
        if (mirror := self._mirror) and mirror.is_sound:
            return mirror
        with self._opening_lock:
            if old := self._mirror:
                if old.is_sound:
                    return old
                old.close(save=False)
                self._mirror = None
                if old.features.is_corrupt and self.store.paths.episodes.exists():
                    self.store.set_aside(self.store.paths.episodes, "SQLite cannot read it")
            mirror = IndexMirror(self.store, on_failure=self._writer.wake)
            with self._unread_lock:
                self._unread = dict.fromkeys([*mirror.behind, *self._unread])
                self._mirror, mirror.behind = mirror, []
            return mirror

    def _read_for_search(self, most: int) -> None:
        try:
            self._read(most)
        except StoreError:  # what is indexed can still be searched, and the worker reports the error
            self._writer.wake()

    def _read(self, most: int) -> None:
        """Bring the newest unread writes into the mirror."""
        with self._reading_lock:
            with self._unread_lock:
                mirror, ids = self._mirror, list(itertools.islice(reversed(self._unread), most))
                if not ids or mirror is None:
                    return
                for memory_id in ids:
                    del self._unread[memory_id]
            try:
                versions = self.store.journal.versions.of(ids)
                mirror.replace(ids, [entry_of(memory, seq) for seq, memory in versions.items()])
            except BaseException:
                with self._unread_lock:
                    self._unread.update(dict.fromkeys(ids))
                raise

    def _catch_up(self, cancelled: threading.Event) -> None:
        while not cancelled.is_set():
            mirror = self._open()
            self._no_search.wait(_LONGEST_GIVE_WAY_SECONDS)
            self._read(_ENTRIES_PER_STEP)
            if mirror.unsaved_count >= _ENTRIES_PER_SAVE:
                self._save(cancelled)
            with self._reading_lock:  # another thread may have taken the last ones, and still be reading them
                if not self._unread:
                    break
        self._embedder.wake()

    def _save(self, cancelled: threading.Event) -> None:
        mirror = self._open()
        mirror.save(cancelled)
        if not cancelled.is_set():
            mirror.upkeep()

    def _write_behind(self) -> float | None:
        self._catch_up(self._writer.stopping)
        mirror = self._open()
        is_urgent = mirror.has_table or mirror.unindexed_count > MOST_UNINDEXED
        if not is_urgent and (wait := self._table_at - time.monotonic()) > 0:
            return wait
        mirror.table()
        if 0 < mirror.unsaved_count <= MOST_UNINDEXED:
            self._save_at = self._save_at or time.monotonic() + _SAVE_AFTER_SECONDS
            if (wait := self._save_at - time.monotonic()) > 0:
                return wait
        self._save_at = None
        self._save(self._writer.stopping)
        return None

    def _embed_behind(self) -> float | None:
        if not self._embedding.is_off and not self._has_loaded_model:
            self._has_loaded_model = True
            self._embedding.load()
        while not self._embedder.stopping.is_set() and self._embed_some():
            self._writer.wake()
        return RETRY_SECONDS if self._unembedded() else None

    def _unindexed(self) -> int:
        """The number of memories that a prompt may not find by keyword."""
        return len(self._unread) + max(self._mirror.unindexed_count - MOST_UNINDEXED if self._mirror else 0, 0)

    def _unembedded(self) -> int:
        mirror = self._mirror
        if mirror is None or not mirror.is_sound or self._embedding.is_off:
            return 0
        return mirror.features.count_unembedded(self._embedding.name)

    @property
    def _is_local(self) -> bool:
        return self.store.settings.embedding.provider == "onnx"

    def _embed_some(self) -> bool:
        """Embed the newest memories that lack vectors. False when there are none, or no embedder."""
        with self._embedding_lock:
            mirror = self._open()
            if self._embedding.is_off:
                return False
            model, features = self._embedding.name, mirror.features
            ids = features.unembedded(model, _MEMORIES_PER_EMBEDDING, features.partitions())
            if not ids:
                return False
            memories = self._within(ids, _BATCH_CHARS)
            # Batch for a hosted model. A local one gains nothing from that, and yields to searches sooner without.
            for group in [[memory] for memory in memories] if self._is_local else [memories]:
                self._no_search.wait(_LONGEST_GIVE_WAY_SECONDS)
                embedded = None if self._embedder.stopping.is_set() else self._embed(group, model)
                if embedded is None:
                    return False
                if embedded:
                    mirror.add_vectors(model, embedded)
            self._read(_ENTRIES_PER_STEP)
            return True

    def _within(self, ids: list[str], chars: int) -> list[Memory]:
        """The first of these memories that fit in `chars` together. Any that is too long is skipped."""
        found = self.store.journal.get_many(ids)
        memories: list[Memory] = []
        for memory in (found[memory_id] for memory_id in ids if memory_id in found):
            if (size := min(len(memory.text), MOST_EMBEDDED_CHARS)) <= chars:
                memories.append(memory)
                chars -= size
        return memories

    def _passages(self, memories: list[Memory]) -> list[list[Passage]]:
        """A hosted embedder is a hosted model like any other, so what it may not read is found by keyword alone."""
        if not self._embedding.is_hosted:
            return [passages_of(memory) for memory in memories]
        reader = Reader(self.store, "hosted model", marks=False)
        return [passages_of(shown) if (shown := reader.show(memory)) else [] for memory in memories]

    def _embed(self, memories: list[Memory], model: str) -> list[Embedded] | None:
        passages = self._passages(memories)
        encoded = self._embedding.encode_documents([passage.text for own in passages for passage in own])
        if encoded is None:
            return None
        if self._embedding.name != model:
            return []
        results = iter(encoded)
        return [
            embedded_of(memory.id, digest_of(memory), [(passage, next(results)) for passage in own])
            for memory, own in zip(memories, passages, strict=True)
        ]
