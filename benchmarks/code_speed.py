"""Code search on 5,000 real files, through the daemon: first index, queries, and one edit."""

import random
import shutil
import subprocess
import sysconfig
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from pi_lore.core.client import Client
from pi_lore.core.launcher import stop_daemon
from pi_lore.core.paths import config_path, find_store
from pi_lore.memory.embedding.service import Embedding
from pi_lore.memory.store import Store
from pi_lore.workspace.code.cache import Cache
from pi_lore.workspace.code.tree import Tree

from .support import data_folder, milliseconds, percentile, print_table, scratch_project

_FILES = 5000
_EDITS = 20
_QUERIES = [
    "how are retries scheduled after a rate limit",
    "parse a date string with a time zone",
    "stream response chunks",
    "validate json schema",
    "BaseModel",
    "connection pool timeout",
    "convert_to_tensor",
    "where is the cache invalidated",
    "read configuration from environment variables",
    "count tokens in a message",
]


def _fill(project: Path) -> list[Path]:
    """A fixed sample of the Python files that are installed here, in their own folders."""
    installed = Path(sysconfig.get_path("purelib"))
    sources = sorted(path for path in installed.rglob("*.py") if 0 < path.stat().st_size < 500_000)
    copies: list[Path] = []
    for source in random.Random(0).sample(sources, min(_FILES, len(sources))):
        copies.append(project / source.relative_to(installed))
        copies[-1].parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copies[-1])
    subprocess.run(["git", "init", "--quiet", str(project)], check=True)
    return copies


def _stand_in_vectors(project: Path) -> None:
    """Embedding every chunk takes a quarter of an hour, and a query takes as long with random vectors."""
    paths = find_store(project)
    stop_daemon(paths)
    with closing(Store(paths)) as store, closing(Cache(paths.cache / "code" / "cache.db")) as cache:
        embedding, tree = store.part(Embedding), Tree(project, paths.home, cache)
        sample = embedding.documents(["sample"])
        assert sample is not None, "the embedding model is unavailable"
        list(tree.update(tree.scan(store.settings.code), low_priority=False))
        gists = {gist for file in tree.table.by_path.values() for gist in file.gists}
        vectors = np.random.default_rng(0).standard_normal((len(gists), sample.size), np.float32) / sample.size**0.5
        stored = zip(gists, vectors.astype(np.float16), strict=True)
        cache.put({f"{embedding.name}:{gist}": vector.tobytes() for gist, vector in stored})


def run(data: Path | None) -> None:
    with scratch_project() as project:
        files = _fill(project)
        client = Client(project)

        def search(query: str) -> list[str]:
            return [hit["path"] for hit in client.call("code", {"query": query}).reply["results"]]

        def timings(suffix: str) -> list[float]:
            return [milliseconds(lambda q=f"{query} {suffix}{n}": search(q)) for n in range(5) for query in _QUERIES]

        config_path().write_text("[code]\nvectors = false\n")
        client.call("status", {})
        first = milliseconds(lambda: search(_QUERIES[0]))
        by_keyword = timings("a")
        config_path().write_text("")
        client.call("index", {})
        time.sleep(10)
        while_embedding = timings("b")
        _stand_in_vectors(project)
        client = Client(project)
        client.call("index", {"wait": True})
        hybrid = timings("c")
        edits: list[float] = []
        for number, path in enumerate(files[:_EDITS]):
            with path.open("a", encoding="utf-8") as file:
                file.write(f"\n\ndef freshly_added_{number}():\n    pass\n")
            started = time.perf_counter()
            found = search(f"freshly_added_{number}")
            edits.append((time.perf_counter() - started) * 1000)
            if found[0] != path.relative_to(project).as_posix():
                print(f"The edit of {path.name} was not the first result.")
        grep = ["git", "-C", str(project), "grep", "--untracked", "-l", "BaseModel"]
        grepped = [milliseconds(lambda: subprocess.run(grep, capture_output=True, check=False)) for _ in range(5)]
        megabytes = sum(path.stat().st_size for path in files) / 2**20

    def spread(values: list[float]) -> str:
        return f"{percentile(values, 0.5):.0f} ms (p95 {percentile(values, 0.95):.0f})"

    rows = [
        ["Searchable by keyword, from nothing", f"{first / 1000:.1f} s", "15 s"],
        ["A query, keywords only", spread(by_keyword), "50 ms"],
        ["A query, while vectors are being made", spread(while_embedding), "50 ms"],
        ["A query, hybrid, with a (random) vector for every chunk", spread(hybrid), "50 ms"],
        ["One edit, until a search returns it", spread(edits), "200 ms"],
        ["Baseline: `git grep` for one word", spread(grepped), ""],
    ]
    print_table(f"Code search on {len(files):,} files ({megabytes:.0f} MB)", ["Measure", "Result", "Target"], rows)


if __name__ == "__main__":
    run(data_folder())
