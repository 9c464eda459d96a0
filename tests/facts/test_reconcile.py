from itertools import permutations

import pytest
from pi_lore.core.records.base import GLOBAL
from pi_lore.memory.facts.entities import entity_key
from pi_lore.memory.facts.table import FactTable
from pi_lore.memory.facts.upkeep import Upkeep
from pi_lore.memory.facts.view import standing_rules
from pi_lore.memory.injection.brief import why_not_briefed

from tests.support.facts import current, learn, say, teach

JANUARY = 1_767_225_600
DAY = 86_400


def test_a_later_port_supersedes_and_undo_restores_the_earlier(lore):
    old = teach(lore, "api", "port", "3000", at=JANUARY).fact
    new = teach(lore, "API", "port", "4000", at=JANUARY + DAY)
    assert new.action == "superseded"
    assert current(lore) == {"4000": ""}
    values = lore.run("history", id=new.fact.short_id).values
    assert [(value.value, value.state, value.until) for value in values] == [
        ("3000", "superseded", "2026-01-02T00:00:00+00:00"),
        ("4000", "current", None),
    ]
    [outdated] = lore.read(old.episode_ids[0]).outdated
    assert (outdated.was, outdated.now) == (old.text, lore.read(values[1].id).text)

    lore.run("undo")
    assert current(lore) == {"3000": ""}
    source = lore.store.journal.get(new.fact.episode_ids[0])
    assert learn(lore, source, "api", "port", "4000").action == "refused"


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_order_of_saying_counts_and_not_of_processing(lore, order):
    for day in order:
        teach(lore, "api", "port", ("3000", "4000", "3000")[day], at=JANUARY + day * DAY)
    assert current(lore) == {"3000": ""}
    periods = {fact.value: (fact.at, fact.until) for fact in lore.store.part(FactTable).all()}
    assert periods == {"3000": (JANUARY + 2 * DAY, None), "4000": (JANUARY + DAY, JANUARY + 2 * DAY)}


def test_two_values_in_one_turn_end_with_the_last(lore):
    episode = say(lore, "Use port 3000. Wait, make that 4000.")
    learn(lore, episode, "api", "port", "4000", quote="make that 4000")
    learn(lore, episode, "api", "port", "3000", quote="Use port 3000")
    assert current(lore) == {"4000": ""}


def test_one_service_moving_leaves_the_others_fact_whatever_the_model_says(lore):
    both = say(lore, "Services A and B use Postgres.", at=JANUARY)
    ids = tuple(learn(lore, both, name, "uses", "Postgres").fact.id for name in ("service A", "service B"))
    learn(lore, say(lore, "Service A is on MySQL now."), "Service-A", "uses", "MySQL", replaces=ids)
    assert {item.text for item in lore.run("list", kind="facts").results} == {
        "service B uses: Postgres",
        "Service-A uses: MySQL",
    }


@pytest.mark.parametrize("attribute", ["uses", "data store"])
def test_a_slot_can_hold_several_values_and_lose_one(lore, attribute):
    episode = say(lore, "The api runs on Postgres and Redis.", at=JANUARY)
    for value in ("Postgres", "Redis"):
        learn(lore, episode, "api", attribute, value)
    assert set(current(lore)) == {"Postgres", "Redis"}
    learn(lore, say(lore, "We moved the api from PostgreSQL to MySQL."), "api", attribute, "MySQL")
    assert set(current(lore)) == {"MySQL", "Redis"}


def test_also_adds_a_value_unless_it_only_opens_the_sentence(lore):
    teach(lore, "api", "data store", "Postgres", at=JANUARY)
    teach(lore, "api", "port", "3000", at=JANUARY)
    learn(lore, say(lore, "The api also uses Redis."), "api", "data store", "Redis")
    learn(lore, say(lore, "Also use port 4000."), "api", "port", "4000")
    assert set(current(lore)) == {"Postgres", "Redis", "4000"}


def test_a_pin_passes_to_the_users_next_value(lore):
    lore.run("pin", id=teach(lore, "api", "port", "3000", at=JANUARY).fact.id)
    teach(lore, "api", "port", "4000")
    assert [fact.value for fact in standing_rules(lore.store, lore.call().project)] == ["4000"]


def test_weaker_evidence_becomes_a_conflict_that_either_side_can_win(lore):
    held = teach(lore, "api", "port", "3000", at=JANUARY).fact
    claimed = teach(lore, "api", "port", "4000", "assistant", at=JANUARY + DAY)
    assert (claimed.action, current(lore)) == ("conflict", {"3000": ""})
    assert lore.store.part(Upkeep).status(held.owner) == {"conflicts": 1}
    [conflict] = lore.run("conflicts").conflicts
    assert (conflict.holding.id, conflict.challenger.id) == (held.id, claimed.fact.id)
    for kept in (claimed.fact, held):
        lore.run("resolve", id=kept.short_id)
        assert (set(current(lore)), lore.run("conflicts").conflicts) == ({kept.value}, [])
        lore.run("undo")
        assert len(lore.run("conflicts").conflicts) == 1
    lore.run("resolve", id=held.id)
    assert teach(lore, "api", "port", "5000").action == "superseded"


def test_a_correction_outranks_the_users_later_words(lore):
    lore.run("correct", id=teach(lore, "api", "port", "3000", at=JANUARY).fact.id, text="3100")
    assert [item.text for item in lore.run("list", kind="fact").results] == ["api port: 3100"]
    assert teach(lore, "api", "port", "4000").action == "conflict"
    lore.run("undo", id=lore.run("list", kind="fact").results[0].id)
    assert current(lore) == {"4000": ""}


def test_a_tool_updates_a_state_but_never_a_preference(lore):
    teach(lore, "migration test", "status", "fails", at=JANUARY, category="project_state")
    teach(lore, "project", "package manager", "pnpm", at=JANUARY, category="preference")
    assert teach(lore, "migration test", "status", "passes", "tool", category="project_state").action == "superseded"
    assert teach(lore, "project", "package manager", "npm", "tool").action == "conflict"
    assert teach(lore, "user", "editor", "vim", "tool", category="preference").action == "refused"
    assert teach(lore, "user", "shell", "fish", "assistant", owner=GLOBAL).action == "refused"


@pytest.mark.parametrize("speaker", ["user", "assistant"])
def test_twenty_echoes_leave_one_fact_as_it_was(lore, speaker):
    fact = teach(lore, "api", "port", "3000", speaker, at=JANUARY).fact
    for _ in range(20):
        echo = say(lore, "As you know, the API is on port 3000.", "assistant", recalled=(fact.id,))
        assert learn(lore, echo, "the API", "port", "3000", "assistant").action == "unchanged"
    assert lore.store.part(FactTable).all() == [fact]
    assert teach(lore, "api", "port", "3000").fact.confidence > fact.confidence


def test_reading_a_turn_again_in_other_words_adds_nothing(lore):
    episode = say(lore, "We keep orders in Postgres 16.")
    learn(lore, episode, "orders", "storage", "Postgres 16")
    seq = lore.store.journal.last_seq()
    assert learn(lore, episode, "order service", "database", "PostgreSQL").action == "unchanged"
    assert lore.store.journal.last_seq() == seq


def test_a_rejection_is_recorded_and_leaves_the_value_in_use(lore):
    teach(lore, "api", "cache", "memcached", at=JANUARY)
    teach(lore, "api", "cache", "Redis", at=JANUARY + DAY, rejected=True)
    assert current(lore) == {"memcached": "", "Redis": "rejected"}
    teach(lore, "api", "cache", "Redis")
    assert current(lore) == {"Redis": ""}


def test_a_projects_own_choice_overrules_a_global_one_only_there(lore, tmp_path):
    rule = {"attribute": "package manager", "subject": "user", "category": "preference"}
    learn(lore, say(lore, "Always use pnpm."), value="pnpm", owner=GLOBAL, **rule)
    learn(lore, say(lore, "In this repo always use yarn."), value="yarn", **rule)
    assert [fact.value for fact in standing_rules(lore.store, lore.call().project)] == ["yarn"]
    assert [fact.value for fact in standing_rules(lore.store, lore.call(cwd=tmp_path).project)] == ["pnpm"]
    overruled = [fact for fact in lore.store.journal.latest("fact") if fact.value == "pnpm"]
    assert why_not_briefed(lore.call(), overruled) == ["another value holds here"]


def test_the_turn_that_taught_a_global_fact_is_outdated_where_that_is_overruled(lore):
    taught = say(lore, "Always use pnpm.")
    learn(lore, taught, subject="user", attribute="package manager", value="pnpm", owner=GLOBAL)
    [old] = lore.store.journal.latest("fact")
    assert lore.call().memories.get(taught.id).outdated == ()
    learn(
        lore, say(lore, "Install with yarn here."), subject="repo", attribute="tool", value="yarn", replaces=(old.id,)
    )
    assert lore.store.journal.get(old.id).status == "current"
    assert [each.was for each in lore.call().memories.get(taught.id).outdated] == [old.text]


@pytest.mark.parametrize(
    "spellings",
    [("Postgres", "PostgreSQL"), ("auth-service", "the AuthService"), ("Node.js", "node"), ("café", "CAFE\u0301")],
)
def test_spellings_of_one_name_merge(spellings):
    assert len(set(map(entity_key, spellings))) == 1


def test_different_names_stay_apart():
    different = (
        "C",
        "C++",
        "C#",
        "张伟",
        "王芳",
        "3.11",
        "31.1",
        "311",
        ".env",
        "env",
        "service A",
        "service",
        "-1",
        "1",
    )
    assert len(set(map(entity_key, different))) == len(different)
