"""Choosing the history that a prompt needs: what passes the gate, and how each thread ended."""

from ...core.records.episode import Episode
from ...core.records.project import Project
from ..facts import view
from ..handoff import latest_handoff
from ..recall.search import search
from ..recall.types import Query, Ranking
from .draft import Draft
from .gate import Judged, bar_for, judge
from .projects import named_projects
from .prompt import Reading, topic_words
from .threads import Thread, follow, taking_up

_CANDIDATES = 30
# Once one memory answers well, a much weaker one is noise even though it clears the bar.
_SHARE_OF_BEST = 0.6
_MOST_STATEMENTS = 6
_MOST_THREADS = 3
_STATEMENTS_SHARE = 0.4
_STATEMENT_TOKENS = 160
_ENDING_TOKENS = 280
_TURN_TOKENS = 130
_HANDOFF_TOKENS = 400


def add_history(draft: Draft, reading: Reading, spent_share: float) -> None:
    call = draft.call
    ranking = _search(draft, reading, call.project)
    draft.bar = bar_for(ranking, spent_share)
    judged = judge(ranking, reading)
    for project in named_projects(call, reading.query):
        if _asks_only_about(reading, project):
            _add_overview(draft, project)
        judged += judge(_search(draft, reading, project), reading, project.name)
    for one in judged:
        draft.judged.setdefault(one.hit.memory.id, one)
    ranked = sorted(draft.judged.values(), key=lambda one: -one.relevance)
    needed = max(draft.bar, ranked[0].relevance * _SHARE_OF_BEST) if ranked else 0
    passed = [one for one in ranked if one.relevance >= needed]
    _add_statements(
        draft,
        [one for one in passed if one.hit.memory.kind != "episode"],
        has_rivals=any(one.hit.memory.kind == "episode" for one in passed),
    )
    _add_threads(draft, passed, ranked)
    for one in ranked:
        weaker = "much weaker than the best match" if one.relevance < needed else "enough better matches were shown"
        draft.drop(one.hit.memory, "below the bar" if one.relevance < draft.bar else weaker)
    draft.reason = "what is relevant is in view already, or does not fit" if passed else "no memory is relevant enough"


def add_handoff(draft: Draft, prompt: str) -> bool:
    call = draft.call
    project = next(iter(named_projects(call, prompt)), call.project)
    handoff = latest_handoff(call.store, project, call.caller.session_id or "")
    name = project.name if project.id != call.project.id else ""
    return handoff is not None and draft.show(handoff, "where work last stopped", _HANDOFF_TOKENS, project=name)


def _search(draft: Draft, reading: Reading, project: Project) -> Ranking:
    call = draft.call
    query = Query(reading.query, project, call.now, call.zone, exclude_ids=draft.seen.turns, limit=_CANDIDATES)
    return search(call.store, query)


def _asks_only_about(reading: Reading, project: Project) -> bool:
    rest = set(topic_words(reading.query)) - set(topic_words(project.name))
    return reading.asks_about_the_past and rest <= {"remember", "recall", "remind", "project", "repo", "repository"}


def _add_overview(draft: Draft, project: Project) -> None:
    """A project's own memories seldom hold its name, so a search for the name would find nothing."""
    store = draft.call.store
    facts = store.journal.latest("fact", [project.id], limit=_CANDIDATES)
    current = [fact for fact in facts if fact.kind == "fact" and view.offered(store, fact, project) is not None]
    handoff = latest_handoff(store, project)
    for memory in (*current[:_MOST_STATEMENTS], *([handoff] if handoff else [])):
        draft.show(memory, "the latest of the project that was asked about", _STATEMENT_TOKENS, project=project.name)


def _add_statements(draft: Draft, passed: list[Judged], *, has_rivals: bool) -> None:
    """Facts and notes go first, since they say the most per token, but they leave room for episodes."""
    reserved = draft.block.room * (1 - _STATEMENTS_SHARE) if has_rivals else 0
    tokens = _STATEMENT_TOKENS if len(passed) > 1 else _ENDING_TOKENS
    for one in passed[:_MOST_STATEMENTS]:
        if draft.block.room > reserved:
            draft.show(one.hit.memory, "relevant", tokens, project=one.project)


def _add_threads(draft: Draft, passed: list[Judged], ranked: list[Judged]) -> None:
    covered: set[str] = set()
    threads = 0
    for one in passed:
        start = one.hit.memory
        if not isinstance(start, Episode):
            continue
        if start.id in covered:
            draft.drop(start, "its thread is shown by how it ended")
        elif threads < _MOST_THREADS:
            threads += 1
            thread = follow(draft.call.store, start, draft.seen.turns)
            later = _later_thread(draft, thread, ranked)
            repeats = thread.turns[-1].id in covered
            covered.update(turn.id for turn in (*thread.turns, *(later.turns if later else ())))
            if repeats:
                draft.show(start, "relevant", _TURN_TOKENS, place="earlier", project=one.project)
            else:
                _show_thread(draft, thread, later, one.project)


def _later_thread(draft: Draft, thread: Thread, ranked: list[Judged]) -> Thread | None:
    """The latest session that took the matter up again. It may amend the outcome in none of the prompt's words."""
    related = [one.hit.memory for one in ranked if one.relevance > 0 and isinstance(one.hit.memory, Episode)]
    later = taking_up(draft.call.store, thread, related)
    if not later:
        return None
    session_id = max(later, key=lambda turn: turn.at).session_id
    return follow(draft.call.store, next(turn for turn in later if turn.session_id == session_id), draft.seen.turns)


def _show_thread(draft: Draft, thread: Thread, later: Thread | None, project: str) -> None:
    """Latest first, so that what the budget cuts off is what was overtaken."""
    if later:
        ending, *before = later.worth_showing()
        draft.show(ending, "a later session on the same matter", _ENDING_TOKENS, place="latest", project=project)
        if before and not ending.reply:
            draft.show(before[0], "a later session on the same matter", _ENDING_TOKENS, place="end", project=project)
    ending, *before = thread.worth_showing()
    why, place = ("how the thread that matched ended", "end") if before else ("relevant", "")
    if not draft.show(ending, why, _ENDING_TOKENS, place=place, project=project) and before:
        return  # without its ending, the start of a thread misleads
    for turn in before:
        why = "relevant" if turn is thread.turns[0] else "what the thread's ending answers"
        draft.show(turn, why, _TURN_TOKENS if ending.reply else _ENDING_TOKENS, place="earlier", project=project)
