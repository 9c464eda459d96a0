"""What a new session is given after each kind of change."""

import time

from pi_lore.memory.facts.upkeep import Upkeep
from pi_lore.memory.index.service import Index

from tests.support.facts import learn, say
from tests.support.lore import git

QUESTION = "Which port does the billing api listen on?"


def block(lore):
    lore.store.part(Index).settle()
    return lore.run("context", prompt=QUESTION).block


def line_of(lore, fact):
    lore.store.part(Upkeep).check(lore.call().project)
    (line,) = (line for line in block(lore).splitlines() if f'<fact id="{fact.short_id}"' in line)
    return line


def state_port(lore, port, days_ago):
    episode = say(lore, f"The billing api listens on port {port}.", at=time.time() - days_ago * 86_400)
    return learn(lore, episode, "billing api", "port", port, text=episode.prompt).fact


def test_only_the_current_value_is_injected_as_a_fact(lore):
    new, old = state_port(lore, "4000", 1), state_port(lore, "3000", 2)
    injected = block(lore)
    assert new.short_id in injected
    assert old.short_id not in injected
    assert "port 3000" not in injected or "outdated" in injected.lower()
    lore.run("undo", id=new.id)
    injected = block(lore)
    assert "port 3000" in injected
    assert "port 4000" not in injected


def test_a_note_with_a_superseded_value_is_marked(lore):
    old = state_port(lore, "3000", 2)
    note = lore.run("remember", {"surface": "tool"}, text=old.text)
    state_port(lore, "4000", -0.001)
    lore.run("pin", id=note.id)
    assert 'caveat="Outdated. Now: The billing api listens on port 4000."' in block(lore)
    assert "outdated since" in lore.run("recall", id=note.id).render()
    assert "outdated" in lore.run("list", kind="note").results[0].labels


def test_a_forgotten_fact_does_not_return_through_its_episode(lore):
    fact = state_port(lore, "4000", 1)
    assert "port 4000" in block(lore)
    lore.run("forget", id=fact.id)
    lore.restart()
    assert "port 4000" not in block(lore) + lore.run("recall", query=QUESTION).model_dump_json()


def test_a_fact_whose_file_is_gone_is_injected_as_possibly_stale(lore, project):
    git(project, "init")
    (project / "server.py").write_text("PORT = 4000\n")
    episode = say(lore, "The billing api listens on port 4000, set in server.py.", files=("server.py",))
    fact = learn(lore, episode, "billing api", "port", "4000", category="code", text=episode.prompt).fact
    assert "caveat" not in line_of(lore, fact)
    (project / "server.py").unlink()
    assert 'caveat="possibly stale"' in line_of(lore, fact)


def test_a_fact_of_another_branch_is_injected_with_its_label(lore, project):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "Start")
    git(project, "checkout", "-b", "move-port")
    fact = state_port(lore, "4000", 0)
    assert "caveat" not in line_of(lore, fact)
    git(project, "checkout", "main")
    assert 'caveat="on branch move-port"' in line_of(lore, fact)
