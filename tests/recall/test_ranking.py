from pi_lore.memory.index.service import Index


def test_x(lore):
    lore.add_episode("Which database should we use for the orders?", "We chose SQLite because there is one writer.")
    lore.add_episode("Fix the login button colour", "Made it blue in src/ui/login.css")
    print(lore.run("recall", query="sqlite").render())
    i = lore.store.part(Index)
    i.settle()
    print(lore.run("recall", query="storage engine for purchases today").model_dump_json())
    lore.restart()
    print(lore.run("recall", query="login.css").render())
    lore.store.part(Index).purge([])
    assert not lore.store.problems
