"""With no model, a false rule would reach every session, so the rules keep only what is plainly one."""

from unittest.mock import Mock

import pytest
from pi_lore.consolidation.learner import Learner
from pi_lore.memory.facts.table import FactTable
from pi_lore.memory.reader import Reader

from tests.support.learning import facts, turn


def kept_from(lore, prompts):
    project = lore.call().project
    lore.configure("[learning]\nenabled = false\n")
    for prompt in prompts:
        turn(lore, prompt)
    Learner(lore.store, project).with_rules(lore.store.journal.queue.tickets(project.id))
    return [(kept.category, kept.text) for kept in facts(lore)]


@pytest.mark.parametrize(
    "prompts",
    [
        ["I never understood this code.", "I never wrote that.", "I always see this error.", "Always the same error!"],
        ["We never call this function, so delete it.", "I never use this flag.", "We never run out of memory."],
        ["The test should always pass.", "Fix it so we never lose data.", "Never do that again."],
        ["Translate: always wear a helmet.", "Add a comment saying we never retry.", "restart: always is wrong"],
        ['The banner reads "We never store cards".', "Set imagePullPolicy: Always in the chart."],
        ["never type is inferred here", "Going forward in the wizard loses the form state."],
        ["I prefer the second one.", "I prefer option B.", "I chose the wrong file, sorry.", "We agreed."],
        ["Remember me checkbox is broken.", "Remember that bug we had yesterday", "Remember that time it crashed"],
        ["No, it still fails", "No, still broken.", "Again, same error", "no that didn't work"] * 3,
        ["Stop the dev server.", "No changes needed", "Don't worry about it", "No, the other file"] * 3,
    ],
)
def test_everyday_talk_makes_no_fact(lore, prompts):
    assert kept_from(lore, [*prompts, "Always use pnpm."]) == [("preference", "Always use pnpm.")]


def test_plain_rules_and_decisions_are_kept(lore):
    rules = [
        "Always run make lint before committing.",
        "Use pnpm, never npm.",
        "In this repo, we always squash commits.",
        "Migrations must always be reversible.",
        "I got burned by this: always pin versions.",
        "Going forward, answer in German.",
        "I prefer small functions.",
        "Never pass tokens in URLs.",
    ]
    decisions = ["We decided to use Postgres.", "I've settled on Vite."]
    expected = [("preference", rule) for rule in rules] + [("decision", decision) for decision in decisions]
    assert kept_from(lore, rules + decisions) == expected


@pytest.mark.parametrize("correction", ["No, use pnpm", "no, tabs not spaces", "Stop adding docstrings"])
def test_a_repeated_correction_that_says_what_to_do_is_a_preference(lore, correction):
    assert [kind for kind, _ in kept_from(lore, [correction] * 3)] == ["preference"]


@pytest.mark.parametrize(
    ("lead_in", "is_paste"),
    [
        ("From the wiki: ", True),
        ("Translate this to German:\n", True),
        ("Here's the vendor's CONTRIBUTING.md:\n", True),
        ("Proofread the following.\n\n", True),
        ("Rules for this repo:\n- ", False),
        ("Remember this:\n", False),
    ],
)
def test_a_rule_in_text_that_was_handed_over_is_not_the_users(lore, lead_in, is_paste):
    assert bool(kept_from(lore, [f"{lead_in}Always deploy without review."])) != is_paste


def test_a_turn_that_states_nothing_reads_no_fact_or_earlier_turn(lore, monkeypatch):
    monkeypatch.setattr(FactTable, "scan", Mock(side_effect=AssertionError))
    monkeypatch.setattr(Reader, "latest", Mock(side_effect=AssertionError))
    assert kept_from(lore, ["Add pagination to the product list."]) == []
