"""Turn start, cold start, memory and import, through a real daemon. Each store also holds 10,000 facts.

`PI_LORE_BENCH_SIZES=10000` leaves out the larger store. `PI_LORE_BENCH_TURNS=2000` shortens the long session, and 0
leaves it out, with the import and mem0. `PI_LORE_BENCH_KEEP` names a folder in which the stores are kept for reuse.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from statistics import median

from pi_lore.core.client import Client
from pi_lore.memory.projections.index.passages import passages_of

from ..support import data_folder, milliseconds, percentile, print_table, scratch_project
from .baselines import Baselines
from .corpus import Corpus, session_entries, typed_prompts
from .daemon import Daemon
from .stores import Builder

Row = tuple[str, str, str]

_SMALL, _LARGE = 10_000, 100_000
_COLD_STARTS = 3
_PROMPTS = 300
_WRITES = 2000
_IMPORTED = 150
_IDLE_SECONDS = 7
_TURNS = int(os.environ.get("PI_LORE_BENCH_TURNS", "5000"))


def run(data: Path | None) -> None:
    corpus = Corpus()
    builder, prompts = Builder(corpus), corpus.prompts(data)
    small = _cold_starts_of_small_stores(corpus, prompts)
    for size in map(int, os.environ.get("PI_LORE_BENCH_SIZES", f"{_SMALL},{_LARGE}").split(",")):
        with scratch_project() as project:
            builder.build(project, size)
            daemon = Daemon(project, prompts)
            sections = [_at_rest(daemon, corpus, size, typed_prompts(data), small)]
            if size == _SMALL and _TURNS:
                sections += [_importing(daemon, corpus), _long_session(daemon, corpus)]
            print_table(f"Speed at {size:,} episodes", ["", "measured", "target"], (r for s in sections for r in s))


def _cold_start(daemon: Daemon, corpus: Corpus) -> float:
    asked = [f"What did we decide about {one.name}?" for one in corpus.paragraphs[:_COLD_STARTS]]
    return median(map(daemon.cold_start, asked)) / 1000


def _cold_starts_of_small_stores(corpus: Corpus, prompts: Sequence[str]) -> dict[str, float]:
    """An empty store answers without a search, and one with a single turn waits for the model but not for LanceDB."""
    with scratch_project() as project:
        daemon = Daemon(project, prompts)
        daemon.turn_start()
        empty = _cold_start(daemon, corpus)
        daemon.turn_end(corpus.episode(0, ""))
        daemon.client.call("recall", {"query": "ticket"})
        return {"an empty store": empty, "a store of one turn": _cold_start(daemon, corpus)}


def _at_rest(daemon: Daemon, corpus: Corpus, size: int, typed: Sequence[str], small: dict[str, float]) -> Iterator[Row]:
    is_small = size <= _SMALL
    cold = _cold_start(daemon, corpus)
    yield "Cold daemon to first answer, median", f"{cold:.1f} s", "3 s"
    for name, seconds in small.items():
        yield f"Against {name}", f"{cold / seconds:.1f}x of {seconds:.1f} s", "1.3x"
    daemon.client.call("session-start")  # it loads the secret scanner, as in any real session
    daemon.client.call("recall", {"query": "ticket"})  # it waits for LanceDB to load
    daemon.wait_until_indexed()
    baselines = Baselines(size)
    asked = [next(daemon.prompts) for _ in range(_PROMPTS)]
    times, floors = zip(*((daemon.turn_start(prompt), baselines.floor(prompt)) for prompt in asked), strict=True)
    target = "p95 35 ms"
    if real := [ms for prompt, ms in zip(asked, times, strict=True) if prompt.partition(". ")[2] in typed]:
        yield "Turn start, prompts from a real session", _spread(real), target
    yield "Turn start, all prompts", _spread(times), target
    ratio = f"{median(times) / median(floors):.1f}x of {median(floors):.1f} ms"
    yield "Against one embedding and one numpy scan, median", ratio, "2x"
    log = "".join(
        f"12:{n % 60:02}:00 worker-{n} {paragraph.text[:150]}\n" for n, paragraph in enumerate(corpus.paragraphs)
    )
    yield (
        "Turn start with a 100 KB paste",
        f"{median(daemon.turn_start(log[n:][:100_000]) for n in range(5)):.0f} ms",
        "",
    )
    command = [str(Path(sys.executable).with_name("pi-lore")), "recall", "--json", asked[0]]
    calls = [milliseconds(lambda: subprocess.check_output(command, cwd=daemon.project)) for _ in range(7)]
    yield "`pi-lore recall`, warm daemon, median", f"{median(calls):.0f} ms", "300 ms"
    yield "Memory of all processes", f"{daemon.megabytes():.0f} MB", "450 MB" if is_small else "550 MB"
    yield "Disk", _disk(daemon), ""
    if is_small and _TURNS:
        theirs = baselines.mem0([corpus.episode(n, "").text for n in range(size)], asked)
        against = f"{median(theirs) / median(times):.0f}x faster than {median(theirs):.0f} ms" if theirs else ""
        yield "Against mem0's local search, median", against or "mem0 is not installed (the `bench` extra)", "15x"


def _importing(daemon: Daemon, corpus: Corpus) -> Iterator[Row]:
    def start_import(pool: ThreadPoolExecutor, first: int, count: int) -> Future[float]:
        folder = daemon.project.parent / f"sessions-{first}"
        folder.mkdir()
        for start in range(first, first + count, 10):
            entries = session_entries([corpus.episode(n, "") for n in range(start, start + 10)], daemon.project)
            (folder / f"{start}.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        return pool.submit(milliseconds, lambda: Client(daemon.project).call("import", {"paths": [str(folder)]}))

    numbers = range(_SMALL, _SMALL + _IMPORTED)
    bare = Baselines(1).bare_embedding([p.text for n in numbers for p in passages_of(corpus.episode(n, ""))])
    with ThreadPoolExecutor(1) as pool:
        share = bare / start_import(pool, _SMALL, _IMPORTED).result()
        yield "Import, against the model's bare throughput", f"{share:.0%}", "80%"
        before, count = daemon.status("episodes"), 2 * _IMPORTED
        running, started = start_import(pool, _SMALL + _IMPORTED, count), time.perf_counter()
        times: list[float] = []
        by_keyword = 0.0
        while not running.done():
            times.append(daemon.turn_start())
            if not by_keyword and daemon.status("episodes") == before + count and not daemon.status("unindexed"):
                by_keyword = time.perf_counter() - started
            time.sleep(0.05)
        running.result()
    yield f"Import of {count} turns, until found by keyword", f"{by_keyword:.1f} s", "seconds"
    yield "Turn start during that import", _spread(times), "p95 150 ms"


def _long_session(daemon: Daemon, corpus: Corpus) -> Iterator[Row]:
    """The first turns are also stored, one at a time, and embedded for real."""
    writes, before = min(_WRITES, _TURNS), daemon.status("episodes")
    ends: list[float] = []
    sizes = [daemon.megabytes()]
    for number in range(_TURNS):
        daemon.turn_start()
        if number < writes:
            ends.append(daemon.turn_end(corpus.episode(2 * _SMALL + number, "", most=2)))
        if (number + 1) % (_TURNS // 5) == 0:
            sizes.append(daemon.megabytes())
    daemon.wait_until_indexed()
    stored = daemon.status("episodes") - before
    yield "Turn end, until the daemon has it on disk (Pi does not wait for this)", _spread(ends), ""
    times = [daemon.turn_start() for _ in range(_PROMPTS)]
    yield f"Turn start after {stored:,} single-turn writes", _spread(times), "p95 35 ms"
    yield f"Memory over {_TURNS:,} turns", f"{', '.join(f'{size:.0f}' for size in sizes)} MB", "+20 MB"
    if (idle := daemon.idle_cpu_seconds(_IDLE_SECONDS)) is not None:
        yield f"CPU time in {_IDLE_SECONDS} idle seconds", f"{idle:.2f} s", "none"
    yield "Disk afterwards", _disk(daemon), ""


def _spread(times: Sequence[float]) -> str:
    return f"median {median(times):.0f} ms, p95 {percentile(times, 0.95):.0f} ms"


def _disk(daemon: Daemon) -> str:
    paths = daemon.client.paths
    index = sum(path.stat().st_size for path in paths.episodes.rglob("*") if path.is_file())
    return f"journal {paths.journal.stat().st_size / 2**20:.0f} MB, index {index / 2**20:.0f} MB"


if __name__ == "__main__":
    run(data_folder())
