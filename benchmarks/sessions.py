"""Session search on generated sessions that are mostly tool output, with ripgrep over the same files."""

import json
import os
import random
import shutil
import subprocess
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from pi_lore.app.dispatch import dispatch
from pi_lore.core.api.base import Caller
from pi_lore.core.client import Client
from pi_lore.core.paths import agent_folder, find_store
from pi_lore.memory.call import Call
from pi_lore.memory.store import Store
from pi_lore.memory.transcripts.folders import default_folder
from pi_lore.workspace.sessions.service import Scope, Sessions

from .sessions_picker import key_presses
from .support import data_folder, milliseconds, percentile, print_table, scratch_project

SESSIONS = 330
MEGABYTES = 210
_VOCABULARY = 30_000
_PATTERNS = (r"{0}\s+\w+", r"(?i)\b{0}\b.*{1}", r"{0}|{1}", r"\b\w{{13}}\d{{3}}\b")


class _Writer:
    """Zipf-distributed words. As in a real session, a turn has about eight tool calls and 5% of it is speech."""

    def __init__(self) -> None:
        self.random = random.Random(7)
        letters = "etaoinshrdlucmfwypvbgk"
        self.words = ["".join(self.random.choices(letters, k=self.random.randint(3, 10))) for _ in range(_VOCABULARY)]
        self._weights = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))
        self._outputs = [self.prose(self.random.randint(50, 700)) for _ in range(2000)]

    def prose(self, length: int) -> str:
        words = self.random.choices(self.words, cum_weights=self._weights, k=length)
        marks = ("", "", "", "the key is ", "`src/app/token_store.ts` ", "→ ", "- **Note:** ")
        return "\n".join(self.random.choice(marks) + " ".join(words[at : at + 12]) + "." for at in range(0, length, 12))

    def session(self, cwd: Path, number: int, size: float) -> Iterator[str]:
        at = 1_750_000_000 + number * 7200
        session_id = str(uuid.UUID(int=self.random.getrandbits(128)))
        yield json.dumps({"type": "session", "version": 3, "id": session_id, "timestamp": _iso(at), "cwd": str(cwd)})
        count = 0
        while size > 0:
            for message in self._turn():
                at, count = at + 5, count + 1
                entry = {"type": "message", "id": f"{count:08x}", "parentId": f"{count - 1:08x}" if count > 1 else None}
                entry |= {"timestamp": _iso(at), "message": message | {"timestamp": at * 1000}}
                line = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
                size -= len(line)
                yield line

    def _turn(self) -> Iterator[dict[str, Any]]:
        counts = {"input": 3, "output": 200, "cacheRead": 90_000, "cacheWrite": 700}
        usage = counts | {"cost": {name: count * 1.37e-6 for name, count in counts.items()}}
        reply = {"role": "assistant", "api": "mock", "provider": "mock", "model": "m1", "usage": usage}
        yield {"role": "user", "content": [{"type": "text", "text": self.prose(self.random.randint(5, 50))}]}
        for number in range(self.random.randint(0, 16)):
            arguments = {"command": self.random.choice(self._outputs)[:900]}
            call = {"type": "toolCall", "id": f"call{number}", "name": "bash", "arguments": arguments}
            remark = [{"type": "text", "text": self.prose(14)}] if number % 2 else []
            yield reply | {"content": [*remark, call], "stopReason": "toolUse"}
            output = [{"type": "text", "text": self.random.choice(self._outputs)}]
            yield {"role": "toolResult", "toolCallId": call["id"], "toolName": "bash", "content": output}
        text = self.prose(self.random.randint(20, 300))
        yield reply | {"content": [{"type": "text", "text": text}], "stopReason": "stop"}


def _iso(at: int) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()


def write_sessions(folder: Path, cwd: Path, scale: int) -> list[str]:
    """Returns the vocabulary, commonest word first."""
    writer = _Writer()
    folder.mkdir(parents=True)
    shares = [writer.random.lognormvariate(0, 0.9) for _ in range(SESSIONS * scale)]
    bytes_per_share = MEGABYTES * scale * 1e6 / sum(shares)
    for number, share in enumerate(shares):
        lines = writer.session(cwd, number, share * bytes_per_share - 20_000)
        (folder / f"{number}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return writer.words


def _median_ms(action: Callable[[str], object], queries: Sequence[str]) -> float:
    return median(milliseconds(partial(action, query)) for query in queries)


def _resident_megabytes() -> float:
    kilobytes = subprocess.run(["ps", "-o", "rss=", "-p", str(os.getpid())], capture_output=True, check=True).stdout
    return int(kilobytes) / 1024


def measure(scale: int) -> dict[str, float]:
    figures: dict[str, float] = {}
    with scratch_project() as project:
        caller = Caller(cwd=str(project), agent_dir=str(agent_folder()))
        folder = default_folder(caller)
        words = write_sessions(folder, project, scale)
        figures["size"] = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        # One to three words each, from the commonest to the rare.
        queries = [" ".join(words[int(1.15**rank) + 40 * extra] for extra in range(rank % 3 + 1)) for rank in range(60)]
        filled = (shape.format(words[rank], words[rank + 1]) for shape in _PATTERNS for rank in (30, 900, 9000))
        patterns = list(dict.fromkeys(filled))

        def search(query: str) -> str:
            return dispatch(Call(store, caller), "sessions", {"query": query}).model_dump_json()

        def ripgrep(pattern: str) -> None:
            subprocess.run(["rg", "--count", "--regexp", pattern, str(folder)], capture_output=True, check=False)

        store = Store(find_store(project))
        dispatch(Call(store, caller.model_copy(update={"cwd": str(project.parent)})), "sessions", {})
        before = _resident_megabytes()
        figures["first"] = milliseconds(partial(search, words[500])) / 1000
        figures["memory"] = _resident_megabytes() - before
        scope = Scope((str(folder),), "user")
        figures["check"] = _median_ms(lambda _: store.part(Sessions).refresh(scope), queries)
        figures["keyword"] = _median_ms(search, queries)
        with patch.object(Sessions, "refresh"):
            figures["query"] = _median_ms(search, queries)
        regexes = [milliseconds(partial(search, f"re:{pattern}")) for pattern in patterns]
        figures["regex"], figures["slowest regex"] = median(regexes), max(regexes)
        store.close()
        store = Store(find_store(project))
        figures["reopen"] = milliseconds(partial(search, words[500])) / 1000
        store.close()
        if shutil.which("rg"):
            figures["ripgrep"] = _median_ms(ripgrep, [f"(?i){query.split()[-1]}" for query in queries[::6]])
            if scale == 1:  # at ten times the size, the last pattern alone takes it minutes
                figures["ripgrep regex"] = _median_ms(ripgrep, patterns)
            figures["ratio"] = figures["ripgrep"] / figures["keyword"]
        client = Client(project)
        client.call("sessions", {})
        typed = [query[:length] for query in queries[::4] for length in range(1, len(query) + 1)]
        figures["key"] = _median_ms(lambda q: client.call("sessions", {"query": q, "prefix": True, "limit": 20}), typed)
        if presses := key_presses(project, queries[::8]):
            figures["screen"], figures["screen p95"] = median(presses), percentile(presses, 0.95)
    return figures


def _cells(figures: list[float | None]) -> list[str]:
    first, last = figures[0], figures[-1]
    growth = f"{last / first:.1f}×" if first and last else ""
    return [*("not run" if figure is None else f"{figure:.1f}" for figure in figures), growth]


def run(data: Path | None, scales: Sequence[int] = (1, 10)) -> None:
    # Each size in a new process, so that it cannot reuse the memory of the one before.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        columns = list(fresh.map(measure, scales))
    rows = (
        ("size", "Session files (MB)", ""),
        ("first", "First index (s)", "3"),
        ("reopen", "First query of a new daemon (s)", ""),
        ("check", "No-change check (ms)", "2"),
        ("query", "Keyword query (ms)", "2"),
        ("keyword", "Both, as every search runs them (ms)", ""),
        ("key", "Picker's request for one key, through the socket (ms)", ""),
        ("screen", "Key press to results on the screen, in Pi (ms)", "10"),
        ("screen p95", "The same, p95 (ms)", ""),
        ("ripgrep", "ripgrep, one word (ms)", ""),
        ("ratio", "Times faster than ripgrep, with the check", "20"),
        ("regex", "Regex query (ms)", "100"),
        ("slowest regex", "Slowest regex (ms)", "100"),
        ("ripgrep regex", "ripgrep, the same patterns (ms)", ""),
        ("memory", "Memory added by the index (MB)", ""),
    )
    print_table(
        "Session search (medians)",
        ["Measure", f"Target at {SESSIONS}", *(f"{SESSIONS * scale:,} sessions" for scale in scales), "Growth"],
        [[label, target, *_cells([each.get(key) for each in columns])] for key, label, target in rows],
    )


if __name__ == "__main__":
    run(data_folder())
