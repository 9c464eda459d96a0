import time

import pytest
from pi_lore.memory.facts.upkeep import Upkeep
from pi_lore.memory.marks import Marks

from tests.support.facts import current, learn, say, teach
from tests.support.lore import git


def commit(folder, name, word):
    (folder / name).write_text("".join(f"{word}_{number} = compute({number})\n" for number in range(20)))
    git(folder, "add", "-A")
    git(folder, "commit", "-m", f"Write {name}")


def checked(lore):
    lore.store.part(Upkeep).check(lore.call().project)
    return current(lore)


@pytest.fixture(autouse=True)
def repository(project):
    git(project, "init")
    commit(project, "server.py", "route")


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("how", ["fast-forward", "merge", "squash", "rebase"])
def test_a_branchs_fact_holds_only_there_until_it_merges(lore, project, how, deleted):
    teach(lore, "api", "port", "3000", at=time.time() - 90)
    git(project, "checkout", "-b", "move-port")
    teach(lore, "api", "port", "4000", at=time.time() - 60)
    assert checked(lore) == {"4000": ""}
    commit(project, "port.py", "port")
    commit(project, "proxy.py", "proxy")
    git(project, "checkout", "main")
    teach(lore, "api", "port", "3000", at=time.time() - 30)
    assert checked(lore) == {"3000": "", "4000": "on branch move-port"}

    if how != "fast-forward":
        commit(project, "other.py", "other")
    if how == "rebase":
        git(project, "cherry-pick", "main..move-port")
    else:
        git(project, "merge", "--squash" if how == "squash" else "--no-edit", "move-port")
    if how == "squash":
        git(project, "commit", "-m", "Move the port")
    commit(project, "port.py", "later")
    if deleted:
        git(project, "branch", "-D", "move-port")
    assert checked(lore) == {"4000": ""}


@pytest.mark.parametrize("commits", [0, 1])
def test_an_abandoned_branch_never_changes_the_main_line(lore, project, commits):
    teach(lore, "api", "port", "3000", at=1)
    git(project, "checkout", "-b", "spike")
    teach(lore, "api", "port", "4000", at=2)
    for _ in range(commits):
        commit(project, "port.py", "port")
    git(project, "checkout", "main")
    git(project, "branch", "-D", "spike")
    commit(project, "other.py", "other")
    assert checked(lore) == {"3000": "", "4000": "on branch spike"}


def test_a_fact_goes_stale_with_its_file_and_follows_renames(lore, project):
    episode = say(lore, "Routes are registered in server.py.", files=("server.py",))
    fact = learn(lore, episode, "routes", "file", "server", category="code").fact
    assert checked(lore) == {"server": ""}
    (project / "server.py").rename(project / "app.py")
    assert checked(lore) == {"server": ""}
    git(project, "add", "-A")
    git(project, "commit", "-m", "Rename")
    git(project, "mv", "app.py", "main.py")
    assert checked(lore) == {"server": ""}
    git(project, "commit", "-m", "Rename again")

    commit(project, "main.py", "handler")
    assert checked(lore) == {"server": "possibly stale"}
    assert lore.store.part(Marks).factor(lore.store.journal.get(fact.id), time.time()) < 0.9
    git(project, "revert", "--no-edit", "HEAD")
    assert checked(lore) == {"server": ""}
    git(project, "rm", "main.py")
    assert checked(lore) == {"server": "possibly stale"}
    assert lore.run("show", id=fact.id).fields["Possibly stale"] == "server.py is gone"


def test_the_turns_own_rewrite_does_not_make_its_fact_stale(lore, project):
    episode = say(lore, "server.py holds the handlers.", files=("server.py",))
    commit(project, "server.py", "handler")
    learn(lore, episode, "handlers", "file", "server", category="code")
    assert checked(lore) == {"server": ""}
