"""Injection for every host: at session start, at a prompt, and after tool calls.

`brief`, `context` and `explain` preview a block with the same code.
"""

import time
from pathlib import Path

from ..core.api.bridge import (
    BlockDetails,
    BriefRequest,
    Injection,
    SeenPrompt,
    Steps,
    ToolStep,
    TurnStart,
    Watched,
    WatchlistRequest,
)
from ..core.api.context import Explanation, Moment
from ..core.clock import iso_date, iso_time
from ..core.records.memory import Memory
from ..core.text import estimate_tokens, one_line
from ..memory.call import Call
from ..memory.injection.block import BlockItem
from ..memory.injection.compose import add_recall, add_step_reminders, open_block, open_step_block, question_of
from ..memory.injection.draft import Draft
from ..memory.injection.ledger import InjectionLedger, block_hash
from ..memory.injection.records import InjectionRecords
from ..memory.injection.watchlist import Watchlist, version_of
from ..memory.projections.graph import waiting
from ..memory.stats import Stats
from ..memory.store import Part, Store
from ..memory.team.mirror import TeamLessons
from ..workspace.checkpoints import latest_for_prompt
from .audience import announce, readable_blocks

_CHECKPOINT_SHARE = 0.45
_STEPS_POSTPONED = 8
_LEFT_OUT_NAMED, _LEFT_OUT_KEPT = 5, 200
_MISSED: dict[str, object] = {
    "block": "",
    "ids": [],
    "tokens": 0,
    "candidates": [],
    "reason": "the deadline had passed",
}


class _OverflowNotices(Part):
    """Each project's last notice about rules left out of the brief, so that it is not repeated every session."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.last: dict[str, int] = {}
        """A hash of the notice, which quotes rules."""


def session_brief(call: Call, request: BriefRequest) -> Injection:
    """For a host that takes text as a session opens. Pi gets it with the first prompt."""
    if switched_off(call):
        return Injection()
    started, turn = time.perf_counter(), _in_view(call, TurnStart(prompt="", instructions=request.instructions))
    _follow_team(call)
    return _give(call, open_block(call, turn), "(session start)", started, "brief")


def turn_start(call: Call, request: TurnStart) -> Injection:
    announce(call)
    if switched_off(call):
        return Injection()
    started, request = time.perf_counter(), _in_view(call, request)
    _follow_team(call)
    draft = open_block(call, request)
    if draft.block.items:  # what needs no search goes ahead, in case the rest comes too late
        call.emit({"early": _injection(draft).model_dump(mode="json")})
    early = _explained(draft, request.prompt, started, "prompt") if draft.block.items else None
    question = question_of(call, request.prompt)
    call.store.part(InjectionLedger).note_prompt(call.caller.session_id, question.topic_terms)
    with waiting(call.wait_limit):
        _remind(draft, [])
        add_recall(draft, request, question, _checkpoint(call, request))
    # A bridge that has stopped waiting injects no more, and the record must not say otherwise.
    if call.cancelled.is_set() and request.saves:
        missed = early or _explained(draft, request.prompt, started, "prompt").model_copy(update=_MISSED)
        _record(call, missed)
        return Injection()
    return _give(call, draft, request.prompt, started, "prompt", saves=request.saves)


def steps(call: Call, request: Steps) -> Injection:
    """After some tool calls have run."""
    if switched_off(call):
        return Injection()
    started, ledger = time.perf_counter(), call.store.part(InjectionLedger)
    with ledger.session_lock(call.caller.session_id), waiting(call.wait_limit):
        asked = TurnStart(prompt="", blocks=request.blocks, instructions=request.instructions)
        # A host says what it can see after a compaction, which may have come in the middle of a turn.
        is_due = request.blocks is not None
        draft = open_step_block(call, _in_view(call, asked, is_step=True), with_brief=is_due)
        _remind(draft, request.steps)
        if not draft.block.items:
            return Injection()
        announce(call)
        # Record only the tools' names, not their arguments, which may repeat private text.
        done = ", ".join(dict.fromkeys(step.name for step in request.steps))
        return _give(call, draft, done, started, "step", saves=request.saves)


def _remind(draft: Draft, ran: list[ToolStep]) -> None:
    """Steps that the graph could not answer in time are tried again with the session's next step or prompt."""
    ledger, session_id = draft.call.store.part(InjectionLedger), draft.call.caller.session_id
    told = ledger.of(session_id)
    if due := [*ran, *told.postponed]:
        add_step_reminders(draft, due, frozenset[str]().union(*told.topics))
        if told.postponed or draft.postponed:
            ledger.update(session_id, postponed=draft.postponed[:_STEPS_POSTPONED])


def watchlist(call: Call, request: WatchlistRequest) -> Watched:
    with waiting(call.wait_limit):
        version, words = (version_of([]), []) if switched_off(call) else call.store.part(Watchlist).of(call)
    return Watched(version=version, words=None if version == request.version else words)


def preview(call: Call, prompt: str | None) -> Explanation:
    """What a new session would get as it opens, or by its first prompt. Changes nothing."""
    started = time.perf_counter()
    request = TurnStart(
        prompt=prompt or "", blocks=[], instructions=instruction_files(call, ("AGENTS.md", "CLAUDE.md"))
    )
    draft = open_block(call, request)
    if prompt is not None:
        add_recall(draft, request, question_of(call, prompt), _checkpoint(call, request))
    explanation = _explained(draft, request.prompt, started, "prompt" if prompt is not None else "brief")
    return explanation.model_copy(update={"is_preview": True})


def instruction_files(call: Call, names: tuple[str, ...]) -> list[str]:
    """In each folder from the caller's up, the first of these names that is there."""
    folder = Path(call.caller.cwd)
    found = (
        next((each / name for name in names if (each / name).is_file()), None) for each in (folder, *folder.parents)
    )
    return [str(path) for path in found if path]


def switched_off(call: Call) -> str:
    """Why nothing is ever injected here. Empty if something may be."""
    if call.is_excluded:
        return "the `exclude` setting covers this folder"
    return "" if call.store.settings.injection.enabled else "`injection.enabled` is off"


def _follow_team(call: Call) -> None:
    team = call.store.part(TeamLessons)
    team.follow(call.project, call.wait_limit)
    if news := team.news(call.project, "/memory-" if call.caller.bridge_id else "pi-lore "):
        call.say("\n".join(news))


def _in_view(call: Call, request: TurnStart, *, is_step: bool = False) -> TurnStart:
    """Fill in the blocks and prompts still in the model's context, from the host's report or else the ledger."""
    ledger, session_id = call.store.part(InjectionLedger), call.caller.session_id
    if request.blocks is not None:
        visible = {} if is_step else {"visible": [prompt.timestamp for prompt in request.visible]}
        ledger.update(session_id, blocks=request.blocks, **visible)
    told = ledger.of(session_id)
    blocks = readable_blocks(call, told.blocks if request.blocks is None else request.blocks)
    seen = [SeenPrompt(timestamp=timestamp) for timestamp in told.visible] if is_step else request.visible
    return request.model_copy(update={"blocks": blocks, "visible": seen})


def _give(call: Call, draft: Draft, prompt: str, started: float, moment: Moment, *, saves: bool = True) -> Injection:
    injection = _injection(draft)
    if injection.block:
        call.store.part(InjectionLedger).add(call.caller.session_id, injection.details)
    explanation = _explained(draft, prompt, started, moment)
    if saves and (injection.block or moment == "prompt"):
        _record(call, explanation)
    named = call.store.part(_OverflowNotices).last
    if explanation.left_out and named.get(call.project.id) != hash(explanation.left_out):
        named[call.project.id] = hash(explanation.left_out)
        call.say(explanation.left_out)
    return injection


def _record(call: Call, explanation: Explanation) -> None:
    call.store.part(InjectionRecords).add(call.project.id, explanation)
    name = {"prompt": "turn-start", "step": "reminder", "brief": "brief"}[explanation.moment]
    call.store.part(Stats).record(name, call.project.id, call.now, explanation.ms, tokens_injected=explanation.tokens)


def _injection(draft: Draft) -> Injection:
    block, items = draft.block.render(), draft.block.items
    details = BlockDetails(
        ids=[item.id for item in items if item.id and item.section != "retractions"],
        retracted=[item.id for item in items if item.section == "retractions"],
        tokens=estimate_tokens(block),
        seq=draft.seq,
        has_brief=draft.has_brief,
        left_out=[rule.id for rule in draft.left_out[:_LEFT_OUT_KEPT]],
        errors=draft.errors,
        digest=block_hash(block) if block else "",
    )
    return Injection(block=block, details=details)


def _explained(draft: Draft, prompt: str, started: float, moment: Moment) -> Explanation:
    call, injection = draft.call, _injection(draft)
    return Explanation(
        prompt=prompt,
        moment=moment,
        at=call.now,
        time=iso_time(call.now, call.zone),
        session_id=call.caller.session_id or "",
        local=call.has_local_model,
        block=injection.block,
        ids=injection.details.ids,
        retracted=injection.details.retracted,
        tokens=injection.details.tokens,
        budget=max(injection.details.tokens, draft.block.budget),
        bar=draft.threshold,
        reason="" if injection.block else draft.reason,
        left_out=_left_out(call, draft.left_out),
        candidates=draft.candidates(),
        ms=(time.perf_counter() - started) * 1000,
    )


def _left_out(call: Call, rules: list[Memory]) -> str:
    named = [f"{rule.short_id} ({one_line(rule.text, 40)})" for rule in call.memories.show_all(rules[:_LEFT_OUT_NAMED])]
    more = f" and {len(rules) - len(named):,} more" if len(rules) > len(named) else ""
    advice = "They still come when a prompt is about them. Shorten or forget some, or raise `injection.brief_tokens`."
    return f"The brief has no room for {', '.join(named)}{more}. {advice}" if named else ""


def _checkpoint(call: Call, request: TurnStart) -> BlockItem | None:
    has_begun = request.visible or any(not block.has_brief for block in request.blocks or ())
    checkpoint = None if has_begun else latest_for_prompt(call, request.prompt)
    if checkpoint is None:
        return None
    text = checkpoint.render()
    room = int(call.store.settings.injection.budget_tokens * _CHECKPOINT_SHARE)
    if (tokens := estimate_tokens(text)) > room:
        text = f"{text[: len(text) * room // tokens]} …"
    attributes = {"id": checkpoint.id, "date": iso_date(checkpoint.at, call.zone), "source": "a saved checkpoint"}
    return BlockItem(checkpoint.id, "history", "checkpoint", attributes, text)
