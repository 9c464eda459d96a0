"""Replays a real Pi session turn by turn, and counts what would have been injected.

Set PI_LORE_BENCH_BLOCKS to a file name to have every prompt written there with its block, for reading.
"""

import lzma
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

from pi_lore.core.api.base import Caller
from pi_lore.core.api.bridge import BlockDetails, SeenPrompt, TurnStart
from pi_lore.core.api.context import Explanation
from pi_lore.core.clock import iso_time
from pi_lore.core.paths import find_store
from pi_lore.core.records.episode import Episode
from pi_lore.hooks.turn_start import prepare
from pi_lore.memory.call import Call
from pi_lore.memory.index.service import Index
from pi_lore.memory.store import Store
from pi_lore.memory.transcripts.episodes import episode_of
from pi_lore.memory.transcripts.reader import read_transcript
from pi_lore.memory.transcripts.turns import turns_of

from .support import data_folder, print_table, scratch_project

_SESSION = "pi-session-v1.jsonl.xz"
_SHORT_SESSION_TURNS = 5


def run(data: Path | None) -> None:
    if not data or not (data / _SESSION).exists():
        print(f"\nThe replay was skipped: name a folder that holds {_SESSION}.")
        return
    replays = {
        "as it happened, with its compactions": list(replay(data / _SESSION)),
        f"a new session every {_SHORT_SESSION_TURNS} turns": list(replay(data / _SESSION, _SHORT_SESSION_TURNS)),
    }
    header = ["replay", "prompts", "with a block", "tokens", "median block", "most in context (cap 5,000)"]
    rows = [[name, *_figures(turns)] for name, turns in replays.items()]
    print_table("Tokens injected into a real session", [*header, "a full block on every prompt"], rows)
    if target := os.environ.get("PI_LORE_BENCH_BLOCKS"):
        entries = (
            f"# {name}: {turn.prompt}\n{turn.block or turn.reason}\n" for name in replays for turn, _ in replays[name]
        )
        Path(target).write_text("\n".join(entries), encoding="utf-8")


def replay(session: Path, session_turns: int | None = None) -> Iterator[tuple[Explanation, int]]:
    """Each prompt's injection, with the injected tokens then in context. A compaction is taken to keep no turn."""
    with scratch_project() as project, closing(Store(find_store(project))) as store:
        visible: list[SeenPrompt] = []
        blocks: list[BlockDetails] = []
        for number, episode in enumerate(_episodes(store, session, project)):
            session_id = f"session-{number // session_turns if session_turns else 0}"
            if episode.form == "summary" or (session_turns and number % session_turns == 0):
                visible, blocks = [], []
            if episode.form == "turn":
                call = Call(store, Caller(cwd=str(project), now=iso_time(episode.at), session_id=session_id))
                prompt = episode.prompt
                injection, explanation = prepare(call, TurnStart(prompt=prompt, visible=visible, blocks=blocks))
                visible.append(SeenPrompt(timestamp=round(episode.at * 1000), text=prompt))
                blocks.append(injection.details)
                yield explanation, sum(block.tokens for block in blocks)
            with store.journal.change("import", at=episode.at) as change:
                change.put(episode.model_copy(update={"session_id": session_id}))
            store.part(Index).settle()


def _episodes(store: Store, session: Path, project: Path) -> list[Episode]:
    unpacked = project.parent / "session.jsonl"
    unpacked.write_bytes(lzma.decompress(session.read_bytes()))
    transcript = read_transcript(unpacked)
    owner = store.projects.of(project)
    return sorted((episode_of(turn, transcript, owner) for turn in turns_of(transcript)), key=lambda turn: turn.at)


def _figures(turns: Sequence[tuple[Explanation, int]]) -> list[str]:
    sizes = [turn.tokens for turn, _ in turns if turn.block]
    in_context = max(tokens for _, tokens in turns)
    figures = [len(turns), len(sizes), sum(sizes), median(sizes or [0]), in_context, 1000 * len(turns)]
    return [f"{figure:,.0f}" for figure in figures]


if __name__ == "__main__":
    run(data_folder())
