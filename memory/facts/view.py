"""How facts look from one project and branch. This is on the prompt's path, so it never waits for git or the graph."""

from ...core.records.base import GLOBAL
from ...core.records.fact import WITHDRAWN, Fact
from ...core.records.memory import Memory
from ...core.records.note import Note
from ...core.records.project import Project
from ..marks import Marks
from ..store import Store
from .clashes import own_memory_matching
from .copies import facts_stated_by, is_copy
from .entities import THE_PROJECT, THE_USER
from .rules import UserNotes, is_rule
from .slots import are_rivals, holds_many, is_general, pairing_of, slot_of
from .table import FactTable
from .upkeep import Upkeep
from .wording import leaves


def offered(store: Store, fact: Fact, project: Project) -> str | None:
    """None if the fact is not current here. Otherwise the label to show with it, which may be empty."""
    if fact.team:
        return _as_the_teams(store, fact, project)
    if fact.unmerged or fact.files:
        store.part(Upkeep).notice(project)
    if fact.status != "current" or _overruled_by(store.part(FactTable), fact, project):
        return None
    elsewhere = fact.unmerged and (fact.branch != project.branch or fact.owner != project.id)
    labels = (
        "rejected" if fact.rejected else "",
        f"on branch {fact.branch}" if elsewhere else "",
        "possibly stale" if fact.stale else "",
    )
    return ", ".join(filter(None, labels))


def _as_the_teams(store: Store, lesson: Fact, project: Project) -> str | None:
    own = own_memory_matching(store, lesson, project)
    if lesson.team is None or lesson.owner != project.team or (own and own.relation != "may clash"):
        return None
    source = f"the team's lesson by {lesson.team.author}" if lesson.team.author else "the team's lesson"
    doubt = own and f"the user's own {own.memory.short_id} comes first"
    return ", ".join(filter(None, (source, "rejected" * lesson.rejected, doubt)))


def successor(store: Store, fact: Fact, project: Project) -> Fact | None:
    """What holds here in place of `fact`. None if it still holds itself, or its successor was forgotten."""
    table = store.part(FactTable)
    seen = {fact.id}
    latest: Fact | None = fact
    while latest:
        if latest.status == "current":
            following = _overruled_by(table, latest, project)
            if following is None:
                return None if latest is fact else latest
        else:
            following = table.get(latest.superseded_by or latest.conflicts_with)
        latest = following if following and following.id not in seen else None
        seen.add(following.id if following else "")
    return None


def not_holding(store: Store, project: Project) -> list[Fact]:
    """The facts that were replaced or outranked, and those that may be overruled here alone."""
    table = store.part(FactTable)
    past = [fact for owner in (project.id, GLOBAL) for fact in table.find("past", owner)]
    on_branch = table.find("unmerged", project.id, project.branch)
    rivals = [other for fact in on_branch for other in table.find("slot", slot_of(fact))]
    rivals += filter(None, (table.get(fact_id) for fact in on_branch for fact_id in fact.replaces))
    rivals += (other for fact in on_branch for other in table.find("pairing", pairing_of(fact)))
    overruled = (fact_id for fact in table.find("overrules", project.id) for fact_id in fact.overrules)
    rivals += filter(None, map(table.get, overruled))
    for shared in table.find("owner", GLOBAL):
        if own := in_other_scope(table, shared, project):
            rivals += [shared, *own]
    return [*past, *rivals]


def overtaken_by(store: Store, note: Note, project: Project) -> list[tuple[Fact, Fact]]:
    """What a note says that the user has changed since it was written, each with what holds now."""
    pairs = ((old, successor(store, old, project)) for old in facts_stated_by(store, note, project))
    return [
        (old, new)
        for old, new in pairs
        if new and new.at > note.at and pairing_of(new) != pairing_of(old) and any(e.is_users for e in new.evidence)
    ]


def not_withdrawn(store: Store, notes: list[Note], project: Project) -> list[Note]:
    """Drop the notes that only repeat a fact which the user has since taken back."""
    past = (fact for owner in (project.id, GLOBAL) for fact in store.part(FactTable).find("past", owner))
    withdrawn = [fact for fact in past if fact.retired == WITHDRAWN]
    return [note for note in notes if not any(note.at < (f.until or 0) and is_copy(note, f) for f in withdrawn)]


def standing_rules(store: Store, project: Project) -> list[Memory]:
    """What applies whatever the prompt says: pins first, then the user's preferences, the firmest first."""
    marks, table = store.part(Marks), store.part(FactTable)
    pinned = sorted(store.journal.get_many(marks.pinned_ids()).values(), key=lambda memory: -memory.at)
    facts = [fact for owner in (project.id, GLOBAL) for fact in table.find("preference", owner)]
    facts = sorted(
        filter(is_rule, facts),
        key=lambda fact: (not fact.standing, -fact.rank, -fact.recurrence, -fact.confidence, -fact.at),
    )
    notes = [
        note
        for note in store.part(UserNotes).all()
        if is_rule(note)
        if not any(is_copy(note, old) for old, _ in overtaken_by(store, note, project))
    ]
    preferences = [*not_withdrawn(store, notes, project), *facts]
    rules = {memory.id: memory for memory in pinned}
    rules |= {m.id: m for m in preferences if not marks.is_archived(m.id) and not marks.is_disputed(m.id)}
    return [
        rule
        for rule in rules.values()
        if project.sees(rule.owner) and (not isinstance(rule, Fact) or offered(store, rule, project) is not None)
    ]


def in_other_scope(table: FactTable, fact: Fact, project: Project) -> list[Fact]:
    """The current facts in the same slot: this project's for a global fact, and the global ones for this project's."""
    if fact.owner not in (GLOBAL, project.id):
        return []
    _, subject, attribute = slot_of(fact)
    owner = project.id if fact.owner == GLOBAL else GLOBAL
    subjects = (THE_PROJECT, THE_USER) if is_general(fact) else (subject,)
    found = (other for subject in subjects for other in table.find("slot", (owner, subject, attribute)))
    return [other for other in found if other.status == "current"]


def _gives_up(later: Fact, fact: Fact) -> bool:
    return any(item.at > fact.confirmed_at and leaves(item.quote, fact.value) for item in later.evidence)


def _overruled_by(table: FactTable, fact: Fact, project: Project) -> Fact | None:
    """The fact that overrides this one only here: this branch's own, or one of the other scope (project or global).

    The project's value wins over a global one, unless the user rejected it when stating the global one.
    """
    if in_its_place := [f for f in table.find("overrules", project.id, fact.id) if f.status == "current"]:
        return in_its_place[0]
    if not holds_many(fact) and not fact.rejected:
        for other in in_other_scope(table, fact, project):
            if any(e.is_users for e in other.evidence) and not holds_many(other) and not other.rejected:
                own, shared = (other, fact) if fact.owner == GLOBAL else (fact, other)
                if other is (shared if _gives_up(shared, own) else own):
                    return other
    if fact.owner == project.id and not fact.unmerged:
        for other in table.find("unmerged", project.id, project.branch):
            if other.status == "current" and are_rivals(fact, other):
                return other
    return None
