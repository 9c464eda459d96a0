"""Background care that a daemon starts by itself."""

from tests.support.facts import current, teach
from tests.support.lore import git, wait_for


def test_a_daemon_notices_a_merge_that_happened_while_it_was_stopped(lore, cli, project):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "Start")
    git(project, "checkout", "-b", "ports")
    fact = teach(lore, "api", "port", "4000").fact
    git(project, "commit", "--allow-empty", "-m", "Move the port")
    git(project, "checkout", "main")
    assert current(lore) == {"4000": "on branch ports"}
    lore.close()
    git(project, "merge", "--no-ff", "ports", "-m", "Merge")

    assert cli.json("status")["conflicts"] == 0  # reported by the upkeep, before any command has asked for it
    wait_for(lambda: cli.json("show", fact.id)["memory"]["labels"] == [])
    cli.run("stop")
    lore.store = type(lore.store)(lore.store.paths)
