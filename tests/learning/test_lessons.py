"""Lessons that need no model, what the user is told, the first day, and where a lesson's fields go."""

import json
import time

import pytest
from pi_lore.consolidation.announcements import Announcements
from pi_lore.consolidation.fix_finder import FixFinder
from pi_lore.consolidation.worker import Consolidator
from pi_lore.memory.projections.graph import Graph

from tests.support.facts import learn as state
from tests.support.learning import Lender, answer, facts, learn, lesson, model, pending, ran, side_of, turn
from tests.support.lore import Lore, wait_for

pytestmark = pytest.mark.usefixtures("only_on_request")

MISSING = ran("python manage.py check", "bash: python: command not found")
WORKS = ran("python3 manage.py check")
FIX = "`python manage.py check` failed with “bash: python: command not found”; `python3 manage.py check` worked."


def found(lore):
    lore.store.part(FixFinder).drain()
    return facts(lore)


def test_a_failure_and_its_fix_are_learned_from_old_history_with_learning_off(lore):
    for session in ("s1", "s2"):
        turn(lore, "check it", tools=(MISSING, WORKS), queued=False, session_id=session)
    (kept,) = found(lore)
    assert (kept.text, kept.category, kept.basis, kept.recurrence) == (FIX, "fix", "observed", 1)
    lore.restart()
    assert found(lore) == [kept]


def test_the_fix_may_come_after_the_user_stopped_the_turn(lore):
    stopped = turn(lore, "check it", tools=(MISSING,), outcome="interrupted")
    turn(lore, "it is python3 here", tools=(WORKS,), after=stopped)
    assert [(kept.text, len(kept.episode_ids)) for kept in found(lore)] == [(FIX, 2)]


def test_a_models_sentence_takes_the_place_of_the_pair_and_a_forgotten_pair_stays_so(lore):
    turn(lore, "check it", tools=(MISSING, WORKS))
    (pair,) = found(lore)
    learn(lore, lesson("python: command not found", "fix", "Use `python3`; this machine has no `python`."))
    turn(lore, "again", tools=(MISSING, WORKS), session_id="s2")
    assert [(kept.id, kept.text[:13], kept.recurrence) for kept in found(lore)] == [(pair.id, "Use `python3`", 1)]
    lore.run("forget", id=pair.id)
    lore.restart()
    assert found(lore) == []


def test_a_lesson_is_retired_when_its_command_is_gone_but_not_when_tests_fail(lore):
    turn(lore, "test", tools=(ran("npm run spec"),))
    learn(lore, lesson("npm run spec", "command", "Test with `npm run spec`."))
    turn(lore, "test", tools=(ran("npm run spec", "AssertionError: 1 is not 2"),))
    turn(lore, "test", tools=(ran("cd docs && npm run spec", 'npm error Missing script: "spec"'),))
    assert len(found(lore)) == 1
    turn(lore, "test", tools=(ran("npm run spec", 'npm error Missing script: "spec"'),))
    assert found(lore) == []
    assert [kept.retired for kept in facts(lore, "superseded")] == ["its command failed"]


def test_a_new_rule_is_announced_once_with_its_undo(lore):
    turn(lore, "keep answers short")
    asked = []
    lender = Lender(lore, lambda job: answer(lesson("answers short", "preference", "Keep answers short.")))
    lore.configure("[learning]\nevery = 1\n")
    lender.bridge.send = lambda event, send=lender.bridge.send: asked.append(event) or send(event)
    lore.store.part(Consolidator).wake()
    (notice,) = wait_for(lambda: [event["notice"]["text"] for event in asked if "notice" in event])
    assert notice == f"New rule: Keep answers short. (undo: /memory-forget {facts(lore)[0].short_id})"
    assert lore.store.part(Announcements).take(lore.call().project.id, "") == []


def history(lore, count):
    return [turn(lore, f"Describe module {number}.", queued=False) for number in range(count)]


def read_by(lender):
    return [[entry["user"][16:-1] for entry in json.loads(job["prompt"])["turns"]] for job in lender.jobs]


def test_only_unread_turns_are_read_newest_first_up_to_a_number(lore):
    history(lore, 35)
    lender = Lender(lore)
    assert lore.run("consolidate", turns=32, dry_run=True).expected_calls == 2
    assert lender.jobs == []
    lore.run("consolidate", turns=32)
    lore.run("consolidate", unread=True)
    assert read_by(lender) == [[str(n) for n in range(5, 35)], ["3", "4"], ["0", "1", "2"]]
    assert lore.run("consolidate", unread=True).episodes == 0


@pytest.mark.parametrize(("cost", "calls"), [(0.4, 2), (0, 1)])
def test_a_cost_limit_stops_before_it_is_passed_and_leaves_nothing_to_be_spent_later(lore, cost, calls):
    history(lore, 150)
    lender = Lender(lore, lambda job: {"text": answer(), "usage": {"input_tokens": 900, "cost": cost}})
    lore.run("consolidate", cost=1)
    assert (len(lender.jobs), pending(lore)) == (calls, 0)


def test_history_is_offered_once_with_its_cost_and_nothing_is_spent(lore):
    history(lore, 40)
    lender = Lender(lore, models=[model("acme/big", input_cost=300)])
    lore.configure("")
    offers = [lore.store.part(Announcements).offer_history(lore.call().project.id, "/memory-") for _ in range(2)]
    assert "about 2 model calls" in offers[0] and ", or $0." in offers[0]
    assert offers[0].endswith("/memory-consolidate --turns 40")
    assert (offers[1], lender.jobs) == ("", [])


def test_the_offer_of_history_does_not_wait_for_litellm_to_load(lore, monkeypatch):
    history(lore, 40)
    lore.configure('[learning]\nlitellm = [{ model = "openai/gpt-4o-mini", api_base = "https://llm.example.com" }]')
    monkeypatch.setattr("pi_lore.consolidation.models.through_litellm.load_litellm", None)
    assert "at an unknown cost" in lore.store.part(Announcements).offer_history(lore.call().project.id, "pi-lore ")


def test_a_cap_between_the_two_readings_does_not_have_the_first_paid_for_twice(lore):
    lore.configure("[learning]\nevery = 1\ncalls_per_hour = 1\n")
    turn(lore, "run the checks", tools=(WORKS,))
    lender, worker = Lender(lore), lore.store.part(Consolidator)
    worker.drain()
    lore.configure("[learning]\nevery = 1\ncalls_per_hour = 30\n")
    worker.drain()
    assert ([side_of(job) for job in lender.jobs], pending(lore)) == (["user", "work"], 0)


def test_the_model_words_the_handoff_until_more_is_done(lore):
    steps = tuple(ran(f"make part{number}") for number in range(12))
    first = turn(lore, "ok", tools=steps, changed=("retry.py",))
    Lender(lore, lambda job: answer(goal="Retry failed webhooks", next="Add jitter"))
    lore.run("consolidate")

    def handoff():
        return lore.call().memories.handoff(lore.call().project).reply.splitlines()

    assert (handoff()[0], handoff()[-1]) == ("Goal: Retry failed webhooks", "Next: Add jitter")
    turn(lore, "ya", "Jitter is in.", after=first)
    assert (handoff()[0], handoff()[-1]) == ("Goal: Retry failed webhooks", "Stopped at: Jitter is in.")
    assert not any(line.startswith("Last request") for line in handoff())


def test_the_models_goal_is_that_of_the_newest_turns_and_goes_with_a_forgotten_one(lore):
    turns = [turn(lore, f"step {n}", tools=(ran(f"make part{n}"),), queued=False) for n in range(40)]
    Lender(lore, lambda job: answer(goal="Late" if "part39" in job["prompt"] else "Early", next="Ship"))
    lore.run("consolidate", unread=True)
    assert lore.call().memories.handoff(lore.call().project).goal == "Late"
    lore.run("forget", id=turns[-2].id)
    assert "Late" not in lore.call().memories.handoff(lore.call().project).model_dump_json()


def test_a_hosted_model_is_told_nothing_that_a_lesson_has_from_a_local_turn(lore):
    local, hosted = {"provider": "ollama", "model": "small"}, {"surface": "hook"}
    steps = (ran("make migrate", "psql: falcon-db: Connection refused"), ran("tunnelctl open falcon-db"))
    turn(lore, "again", tools=(ran("make migrate"),), after=turn(lore, "migrate", tools=steps, **local))
    assert len(found(lore)) == 1
    for fields, why in ((local, "The falcon audit runs then."), ({}, "")):
        said = turn(lore, "Never deploy on Fridays.", **fields)
        state(lore, said, "deploys", "day", "Fridays", text=said.prompt, category="preference", why=why)
    assert "falcon" in lore.run("brief").block
    told = lore.run("brief", hosted).block
    assert "Never deploy on Fridays." in told and "falcon" not in told


def test_a_lessons_fields_reach_the_graph_and_survive_correction_and_export(lore, tmp_path, monkeypatch):
    turn(lore, "check it", "See readRow.", tools=(MISSING, WORKS), files=("db/rows.py",), at=time.time())
    cues = ["db/", "rows.py", "readRow"]
    learn(lore, lesson("command not found", "fix", "Use `python3`.", cues=cues, why="No alias.", standing=True))
    (old,) = facts(lore)
    linked = {cue.split(":", 1)[1] for fact_id, cue in lore.store.part(Graph).contents()["CuedBy"] if fact_id == old.id}
    assert linked == {
        *("folder:db/", "file:db/rows.py", "symbol:readRow"),
        *("command:python manage.py", "error:command not found: python"),
    }
    lore.run("correct", id=old.id, text="Use `python3` or `uv run`.")
    (new,) = facts(lore)
    assert (new.cues, new.why, new.standing, new.sessions) == (old.cues, "No alias.", True, old.sessions)
    lore.run("export", folder=str(tmp_path / "out"))
    monkeypatch.setenv("PI_LORE_HOME", str(tmp_path / "other"))
    other = Lore(lore.folder)
    other.run("import", paths=[str(tmp_path / "out")])
    assert facts(other) == [new.model_copy(update={"owner": other.call().project.id})]
    other.close()
