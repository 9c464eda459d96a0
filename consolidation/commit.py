"""Writing what was learned. The facts and the end of their episodes' wait are one transaction."""

import time
from collections.abc import Callable, Sequence

from ..core.records.episode import Episode
from ..core.records.fact import Claim, Fact
from ..core.records.project import Project
from ..memory.facts.reconcile import Verdict, reconcile, settle
from ..memory.facts.slots import related_subjects
from ..memory.facts.table import FactDraft
from ..memory.facts.wording import overlap
from ..memory.journal import Change
from ..memory.store import Store


def commit(
    store: Store, project: Project, claims: Sequence[Claim], by_rules: Sequence[Claim], finish: Callable[[], None]
) -> list[tuple[Claim, Verdict]]:
    """Apply a model's claims in the order said, and then those of the rules that add something."""
    verdicts: list[tuple[Claim, Verdict]] = []
    with store.journal.change("consolidate", at=time.time(), actor="model") as change:
        cited = {evidence.episode_id or "" for claim in (*claims, *by_rules) for evidence in claim.evidence}
        episodes = {key: found for key, found in store.journal.get_many(cited).items() if isinstance(found, Episode)}
        for claim in sorted(claims, key=lambda claim: claim.evidence[0].at):
            if all(evidence.episode_id in episodes for evidence in claim.evidence):
                _refine_rule_fact(store, change, claim)
                verdicts.append((claim, reconcile(store, change, claim, project, episodes)))
        for claim in by_rules:
            if all(evidence.episode_id in episodes for evidence in claim.evidence) and not _same_words(store, claim):
                verdict = reconcile(store, change, claim, project, episodes)
                verdicts.append((claim, verdict))
                if verdict.fact and verdict.fact.attribute == claim.attribute:
                    change.connection.execute("INSERT OR IGNORE INTO rule_facts VALUES (?)", (verdict.fact.id,))
        finish()
    return verdicts


def _same_words(store: Store, claim: Claim) -> list[Fact]:
    """The facts that already rest on the passage that `claim` quotes."""
    quoted = claim.evidence[0]
    return [
        fact
        for fact in FactDraft(store).find("episode", quoted.episode_id)
        if any(old.episode_id == quoted.episode_id and overlap(old.quote, quoted.quote) for old in fact.evidence)
    ]


def _refine_rule_fact(store: Store, change: Change, claim: Claim) -> None:
    """Give a fact of the rules the model's slot, so that a later value can replace it. Its id and pin stay."""
    for fact in _same_words(store, claim):
        if fact.rejected != claim.rejected or any(evidence.speaker == "correction" for evidence in fact.evidence):
            continue
        if not change.connection.execute("DELETE FROM rule_facts WHERE fact_id = ?", (fact.id,)).rowcount:
            continue
        draft = FactDraft(store)
        former_rivals = draft.family([fact])
        outdated = [old for old in map(draft.get, claim.replaces) if old and old.id != fact.id]
        fields = claim.model_dump(include={"text", "subject", "attribute", "value", "entities", "additive"})
        replaces = tuple(old.id for old in outdated if old.owner == fact.owner and related_subjects(old, claim))
        refined = fact.model_copy(update=fields | {"replaces": replaces})
        with store.journal.change("learn", at=change.at, actor="model") as own:
            own.put(refined)
            settle(store, own, [refined, *former_rivals])
        return
