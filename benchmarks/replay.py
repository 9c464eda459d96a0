"""Plays real histories through Claude Code's hooks into an empty store, and counts what memory said.

Learning is off, unless PI_LORE_BENCH_CONFIG names a `lore.toml` with a litellm model and `calls_per_hour = 1000`.
PI_LORE_BENCH_BLOCKS names a folder to which each history's blocks are written, for judging.
"""

import html
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pi_lore.app.dispatch import dispatch
from pi_lore.consolidation.ledger import SpendLedger
from pi_lore.core.api.base import Caller
from pi_lore.core.api.learning import total_usage
from pi_lore.core.clock import iso_time
from pi_lore.core.paths import find_store
from pi_lore.core.records.episode import ToolUse
from pi_lore.core.steps.failures import error_in, signatures
from pi_lore.core.steps.runs import workaround_for
from pi_lore.memory.call import Call
from pi_lore.memory.facts.table import FactTable
from pi_lore.memory.store import Store

from .histories import Turn, histories
from .support import data_folder, print_table, scratch_project

LEARNING_OFF = "[learning]\nenabled = false\n"
_HEADER = (
    *("history", "turns", "moments", "stored in time", "covered", "tokens a turn", "later prompts with a block"),
    *("known failures told", "new failures quiet", "learning tokens a turn"),
)

Json = dict[str, Any]


class Said(NamedTuple):
    turn: str
    step: int | None
    event: str
    block: str


@dataclass
class Played:
    said: list[Said] = field(default_factory=list[Said])
    stored: int = 0
    """Moments whose lesson was a current fact when their turn began."""
    learning_tokens: int = 0


def run(data: Path | None) -> None:
    config = os.environ.get("PI_LORE_BENCH_CONFIG")
    rows: list[list[object]] = []
    for name, turns in histories(data):
        moments: list[Json] = json.loads(Path(data or "", f"moments-{name}.json").read_bytes())
        played = play(turns, moments, Path(config).read_text(encoding="utf-8") if config else LEARNING_OFF)
        rows.append([name, *figures(turns, moments, played)])
        if folder := os.environ.get("PI_LORE_BENCH_BLOCKS"):
            lines = "".join(f"{json.dumps(each._asdict())}\n" for each in played.said)
            Path(folder, f"blocks-{name}.jsonl").write_text(lines, encoding="utf-8")
    if rows:
        print_table("Real histories, replayed", _HEADER, rows)
    else:
        print("\nThe replay was skipped: name a folder that holds history-NAME.json.xz and moments-NAME.json.")


def play(
    turns: Sequence[Turn], moments: Sequence[Json], config: str, before_turn: Callable[[Call, Turn], None] | None = None
) -> Played:
    played = Played()
    with scratch_project() as project:
        find_store(project).config.write_text(config, encoding="utf-8")
        with closing(Store(find_store(project))) as store:
            for turn in turns:
                caller = Caller(cwd=str(project), surface="hook", session_id=turn.session, now=iso_time(turn.at))
                if before_turn:
                    before_turn(Call(store, caller), turn)
                due = [moment["expect"] for moment in moments if moment["turn"] == turn.id]
                known = [
                    f"{f.text} {f.why}" for f in (store.part(FactTable).all() if due else ()) if f.status == "current"
                ]
                played.stored += sum(any(re.search(each, text, re.IGNORECASE) for text in known) for each in due)
                for step, event in _events(turn, project):
                    reply = dispatch(Call(store, caller), "claude-code-hook", {"event": event, "is_replay": True})
                    if told := reply.model_dump()["output"].get("hookSpecificOutput"):
                        played.said.append(Said(turn.id, step, told["hookEventName"], told["additionalContext"]))
            # Learning pauses at a cap, and the figures would then be those of part of a history.
            store.part(SpendLedger).check_caps(0, automatic=True)
            played.learning_tokens = total_usage(store.part(SpendLedger).since(0)).tokens
    return played


def _events(turn: Turn, project: Path) -> Iterator[tuple[int | None, Json]]:
    """The turn reaches the transcript only just before its end, so nothing can read ahead."""
    file = project.parent / f"{turn.session}.jsonl"

    def event(name: str, **fields: object) -> Json:
        return {"hook_event_name": name, "transcript_path": str(file), **fields}

    messages: list[tuple[str, object]] = [("user", turn.prompt)]
    if turn.is_first:
        yield None, event("SessionStart", source="startup")
    yield None, event("UserPromptSubmit", prompt=turn.prompt)
    for number, step in enumerate(turn.steps):
        name, arguments = _tool_call(step, project)
        outcome = {"tool_response": {"stdout": step["output"]}} if step["ok"] else {"error": step["output"]}
        kind = "PostToolUse" if step["ok"] else "PostToolUseFailure"
        yield number, event(kind, tool_name=name, tool_input=arguments, **outcome)
        call_id = f"{turn.id}-{number}"
        result = {"type": "tool_result", "tool_use_id": call_id, "content": step["output"], "is_error": not step["ok"]}
        messages += [("assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}])]
        messages += [("user", [result])]
    messages += [("assistant", turn.reply)] * bool(turn.reply)
    with file.open("a", encoding="utf-8") as transcript:
        for number, (role, content) in enumerate(messages):
            place = {"uuid": f"{turn.id}-{number}", "sessionId": turn.session, "timestamp": turn.at * 1000 + 5 * number}
            message = {"role": role, "content": content, "model": "recorded"}
            entry = {"type": role, "cwd": str(project), "message": message} | place
            transcript.write(f"{json.dumps(entry)}\n")
    yield None, event("Stop")
    if turn.is_last:
        yield None, event("SessionEnd")


def _tool_call(step: Json, project: Path) -> tuple[str, Json]:
    """A history has no file's text, so each is there and empty."""
    if step["tool"] == "bash":
        return "Bash", {"command": step["target"]}
    if step["tool"] == "other":
        name, _, query = step["target"].partition(" ")
        return name, {"query": query}
    file = (project / step["target"]).resolve()
    is_free = not file.exists() and not any(folder.is_file() for folder in file.parents)
    if step["ok"] and file.is_relative_to(project.resolve()) and is_free:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    return step["tool"].title(), {"file_path": str(file)}


def figures(turns: Sequence[Turn], moments: Sequence[Json], played: Played) -> list[object]:
    later = {turn.id for turn in turns if not turn.is_first}
    at_prompts = sum(each.event == "UserPromptSubmit" and each.turn in later for each in played.said)
    at_steps = {(each.turn, each.step) for each in played.said}
    known, new = _failures(turns)
    return [
        *(len(turns), len(moments), played.stored, sum(is_covered(moment, turns, played.said) for moment in moments)),
        round(sum(len(each.block) for each in played.said) / 4 / len(turns)),
        f"{at_prompts / len(later):.1%}",
        f"{len(known & at_steps)} of {len(known)}",
        f"{len(new - at_steps)} of {len(new)}",
        round(played.learning_tokens / len(turns)),
    ]


def is_covered(moment: Json, turns: Sequence[Turn], said: Sequence[Said]) -> bool:
    """A reminder is read after its step has run, so it is in time only for later ones, or for that step's error."""
    place, turn = next((place, turn) for place, turn in enumerate(turns) if turn.id == moment["turn"])
    before = {each.id for each in turns[:place] if each.session == turn.session}
    steps_run = 0 if moment["step"] is None else moment["step"] + (moment["cue"] == "error")
    in_time = (s for s in said if s.turn in before or (s.turn == turn.id and (s.step is None or s.step < steps_run)))
    return any(re.search(moment["expect"], html.unescape(each.block), re.IGNORECASE) for each in in_time)


def _failures(turns: Sequence[Turn]) -> tuple[set[tuple[str, int]], set[tuple[str, int]]]:
    """A session's first of each error that an earlier session got past, and the errors that were never seen before."""
    known: set[tuple[str, int]] = set()
    new: set[tuple[str, int]] = set()
    seen: dict[str, set[str]] = {}
    passed: set[str] = set()
    for turn in turns:
        steps = [
            ToolUse(name=s["tool"], target=s["target"], ok=s["ok"], error=error_in(s["target"], s["output"], s["ok"]))
            for s in turn.steps
        ]
        for number, step in enumerate(steps):
            if step.name == "bash" and (keys := signatures(step.error)):
                if not any(key in seen for key in keys):
                    new.add((turn.id, number))
                elif keys[0] in passed and turn.session not in seen[keys[0]]:
                    known.add((turn.id, number))
                for key in keys:
                    seen.setdefault(key, set()).add(turn.session)
                passed.update(keys if workaround_for(step, steps, ()) else ())
    return known, new


if __name__ == "__main__":
    run(data_folder())
