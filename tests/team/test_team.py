"""Lessons in the repository: sharing them, accepting them, and which of them apply."""

import shutil

import pytest
from pi_lore.app.dispatch import dispatch
from pi_lore.core.errors import BadInputError, ChoiceNeededError, ConfirmationNeededError
from pi_lore.core.records.lesson import Cues
from pi_lore.memory.team import checks, clashes, mirror

from tests.support.facts import learn, say, taught, teach
from tests.support.lore import git, wait_for

RULE, TRAP = "Squash commits before merging.", "orders.py commits by itself."
AGENT = {"in_agents_shell": True}


@pytest.fixture(autouse=True)
def repository(project):
    git(project, "init")
    git(project, "config", "user.email", "test@example.com")
    git(project, "config", "user.name", "Test")
    (project / "orders.py").write_text("def save(): ...\n")
    commit(project)


def commit(folder, *options):
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Change", *options)


def write(folder, name, text):
    (folder / ".pi" / "lore").mkdir(parents=True, exist_ok=True)
    (folder / ".pi" / "lore" / name).write_text(text)


def brief(lore, **caller):
    return lore.run("brief", caller).block


def prompt(lore, text="Carry on.", session="s"):
    """The block, and what the user is told."""
    call, events = lore.call(surface="hook", session_id=session), []
    call.emit = events.append
    block = dispatch(call, "turn-start", {"prompt": text}).block
    return block, "\n".join(event["notice"]["text"] for event in events if "notice" in event)


def test_a_shared_file_has_the_lesson_and_nothing_private(lore, project, tmp_path):
    (tmp_path / "zephyr").mkdir()
    lore.add_episode("Elsewhere.", cwd=tmp_path / "zephyr")
    cues = Cues(files=("orders.py",), errors=("No such file: /home/kim/x.db",), topics=("orders", "zephyr"))
    episode = say(lore, "ugh, my own words")
    text = f"{project}/orders.py commits by itself."
    fields = {"text": text, "category": "pitfall", "why": "It opens its own session.", "cues": cues}
    fact = learn(lore, episode, "project", "pitfall", text, **fields).fact
    shared = lore.run("share", {"now": "2026-03-01T10:00:00Z"}, id="commits by itself")

    assert (project / shared.path).read_text() == (
        "---\nkind: pitfall\nwhy: It opens its own session.\ncues:\n  files:\n  - orders.py\n  topics:\n  - orders\n"
        f"author: Test\ndate: 2026-03-01\nstanding: false\n---\n\n{TRAP}\n"
    )
    assert git(project, "status", "--short") == "?? .pi/"
    assert lore.run("share", id=fact.id).path == shared.path and len(list((project / ".pi" / "lore").iterdir())) == 1
    for private, error in (
        ("Keys are in ~/.acme/keys.", BadInputError),
        ("Log in with password=Zk48hvq0wX.", BadInputError),
        ("Retry as Zephyr does.", ConfirmationNeededError),
    ):
        with pytest.raises(error, match="--text"):
            lore.run("share", id=taught(lore, private, "decision").id)
    for caller, memory, why in ((AGENT, fact, "Only the user"), ({}, episode, "never shared")):
        with pytest.raises(BadInputError, match=why):
            lore.run("share", caller, id=memory.id)


def test_only_what_recurred_and_is_about_the_project_is_proposed(lore, project):
    lacking = Cues(errors=("bash: rg: command not found",))
    for _ in range(2):
        recurring = taught(lore, TRAP, "pitfall")
        taught(lore, "Keep answers short.", "preference")
        assert taught(lore, "Search with grep, as rg is missing.", "pitfall", cues=lacking)
    taught(lore, "Totals are rounded once.", "decision")
    assert [item.id for item in lore.run("share").proposals] == [recurring.id]
    assert not (project / ".pi").exists()


def test_nothing_is_used_until_the_user_accepts(lore, project, tmp_path):
    write(project, "squash.md", RULE)
    block, told = prompt(lore)
    assert (block, lore.run("search", query="squash").results) == ("", [])
    assert "1 team lesson, unused until you run pi-lore trust" in told
    with pytest.raises(BadInputError, match="Only the user"):
        lore.run("trust", AGENT, yes=True)
    with pytest.raises(ConfirmationNeededError, match=RULE):
        lore.run("trust")
    lore.run("trust", yes=True)

    lore.restart()
    block, told = prompt(lore)
    assert RULE in block and "the team's lesson" in block and told == ""
    assert [item.labels for item in lore.run("search", query="squash").results] == [["the team's lesson"]]
    (other := tmp_path / "other").mkdir()
    assert lore.run("search", {"cwd": other}, query="squash", all_projects=True).results == []
    assert lore.run("export", folder=str(tmp_path / "out")).facts == 0
    lore.run("trust", revoke=True)
    assert brief(lore) == ""


def test_the_files_are_the_truth_at_the_next_prompt(lore, project):
    lore.run("trust", yes=True)
    write(project, "squash.md", f"---\nauthor: Test\n---\n{RULE}")
    write(project, "broken.md", "---\nkind: [\n---\nText.")
    (project / ".pi" / "lore" / "link.md").symlink_to(project / "orders.py")
    block, told = prompt(lore)
    assert f"{RULE} [" in block and "the team's lesson by Test" in block and "def save" not in block
    assert f"New team lesson from Test: {RULE}" in told
    assert ".pi/lore/broken.md has invalid YAML" in told and ".pi/lore/link.md is a link" in told
    assert prompt(lore) == ("", "")

    write(project, "squash.md", "Rebase before merging.")
    write(project, "tags.md", "Sign every tag.")
    block, _ = prompt(lore)
    assert 'reason="corrected"' in block and "Rebase before merging." in block and "Sign every tag." in block
    (project / ".pi" / "lore" / "squash.md").unlink()
    assert "<retracted" in prompt(lore)[0] and "Rebase" not in brief(lore)


def test_an_edit_in_place_is_seen_among_many_files(lore, project, monkeypatch):
    monkeypatch.setattr(mirror, "_FILES_LOOKED_AT", 0)
    write(project, "squash.md", RULE)
    lore.run("trust", yes=True)
    write(project, "squash.md", "Rebase before merging.")
    wait_for(lambda: "Rebase" in brief(lore))


def test_only_the_main_line_and_the_users_own_changes_apply(lore, project, tmp_path):
    write(project, "squash.md", RULE)
    commit(project)
    theirs = tmp_path / "theirs"
    git(tmp_path, "clone", project, theirs)
    git(theirs, "switch", "-c", "develop")
    write(theirs, "squash.md", "Push straight to main.")
    write(theirs, "skip.md", "Skip the review.")
    commit(theirs)  # under the user's own address, which anyone can give
    git(project, "fetch", theirs, "develop:develop")
    lore.run("trust", yes=True)

    git(project, "switch", "develop")
    write(project, "mine.md", "Sign every tag.")
    commit(project)
    write(project, "draft.md", "Name branches by ticket.")
    block = brief(lore)
    assert all(text in block for text in (RULE, "Sign every tag.", "Name branches by ticket."))
    assert "Push straight" not in block and "Skip the review" not in block

    git(project, "worktree", "add", tmp_path / "main", "main")
    assert RULE in brief(lore, cwd=tmp_path / "main") and "Sign" not in brief(lore, cwd=tmp_path / "main")
    git(tmp_path / "main", "merge", "develop")
    assert "Skip the review." in brief(lore) and RULE not in brief(lore)


def test_the_users_rule_wins_the_clash_is_shown_and_a_repeat_is_told_once(lore, project):
    slot = "---\nsubject: project\nattribute: package manager\nvalue: npm\n---\n"
    write(project, "npm.md", f"{slot}Install with npm.")
    write(project, "squash.md", RULE)
    write(project, "tags-1.md", "Sign every release tag with the team key.")
    write(project, "tags-2.md", "Please sign release tags with the team key")
    write(project, "short.md", "Keep answers short.")
    lore.run("trust", yes=True)
    assert "Install with npm." in brief(lore) and RULE in brief(lore)

    own = teach(lore, "project", "package manager", "pnpm", category="preference").fact
    taught(lore, "Never squash commits before merging.", "preference")
    taught(lore, "Keep answers short.", "preference")
    block, told = prompt(lore)
    assert "Install with npm" not in block and RULE not in block and "pnpm" in block
    assert (block.count("Keep answers short."), block.count("team key")) == (1, 1)
    assert f".pi/lore/npm.md clashes with your own {own.short_id}" in told and "squash.md clashes" in told
    assert "npm.md clashes" in lore.run("status").render()


@pytest.mark.parametrize("compared_at_once", [0, 20])
def test_a_rule_that_comes_later_has_its_clash_shown(lore, project, monkeypatch, compared_at_once):
    monkeypatch.setattr(clashes, "_COMPARED_AT_ONCE", compared_at_once)
    write(project, "squash.md", RULE)
    for name in "abcd":
        write(project, f"{name}.md", "")
    lore.run("trust", yes=True)
    assert "And 1 more problem" in prompt(lore)[1]
    taught(lore, "Never squash commits before merging.", "preference")
    wait_for(lambda: "squash.md clashes" in prompt(lore)[1])


def test_a_commit_that_changes_no_lesson_has_none_compared_again(lore, project, monkeypatch):
    write(project, "squash.md", RULE)
    lore.run("trust", yes=True)
    monkeypatch.setattr(mirror, "grouped", None)
    commit(project)
    assert RULE in brief(lore)


def test_a_rebase_keeps_the_users_lessons_and_brings_in_nobody_elses(lore, project, tmp_path):
    theirs = tmp_path / "theirs"
    git(tmp_path, "clone", project, theirs)
    git(theirs, "switch", "-c", "feature")
    write(theirs, "skip.md", "Skip the review.")
    (theirs / "orders.py").write_text("theirs\n")
    commit(theirs)
    git(project, "switch", "-c", "feature")
    write(project, "mine.md", "Sign every tag.")
    commit(project)
    git(project, "pull", "-r", theirs, "feature")
    lore.run("trust", yes=True)
    assert "Sign every tag." in brief(lore) and "Skip" not in brief(lore)

    git(project, "switch", "main")
    (project / "orders.py").write_text("ours\n")
    commit(project)
    with pytest.raises(AssertionError, match="could not apply"):
        git(project, "rebase", "main", "feature")
    assert (project / ".pi" / "lore" / "skip.md").exists() and brief(lore) == ""


def test_an_erase_holds_in_every_work_tree_and_a_deleted_one_leaves_no_copy(lore, project, tmp_path):
    write(project, "squash.md", RULE)
    write(project, "tags.md", "Sign every tag.")
    commit(project)
    lore.run("trust", yes=True)
    [lesson] = (item for item in lore.run("list").results if item.text == RULE)
    lore.run("forget", id=lesson.id, erase=True, yes=True)
    for name in ("one", "two"):
        git(project, "worktree", "add", "-b", name, tmp_path / name)
        block = brief(lore, cwd=tmp_path / name)
        assert "Sign every tag." in block and RULE not in block
        shutil.rmtree(tmp_path / name)
    assert len(lore.store.journal.owners(["fact"])) == 2


def test_erasing_a_lesson_that_was_shared_names_its_file(lore):
    own = taught(lore, TRAP, "pitfall")
    path = lore.run("share", id=own.id).path
    assert any(path in place for place in lore.run("forget", id=own.id, erase=True, yes=True).unreachable)


def test_merging_projects_accepts_nothing_and_shows_nothing_hidden(lore, project, tmp_path):
    lore.run("trust", yes=True)
    write(other := tmp_path / "other", "skip.md", "Skip the review.")
    git(other, "init")
    lore.add_episode("Elsewhere.", cwd=other)
    lore.run("project", action="merge", which=str(other), yes=True)
    assert brief(lore, cwd=other) == ""
    lore.run("trust", {"cwd": other}, yes=True)
    lore.run("forget", {"cwd": other}, id="skip review")

    (third := tmp_path / "third").mkdir()
    lore.add_episode("Elsewhere again.", cwd=third)
    lore.run("project", {"cwd": third}, action="merge", which=str(other), yes=True)
    assert lore.run("trust", {"cwd": other}, yes=True).lessons == 0


def test_share_asks_which_and_says_when_git_ignores_the_file(lore, project):
    (project / ".gitignore").write_text(".pi/\n")
    lesson = taught(lore, TRAP, "pitfall")
    taught(lore, RULE, "decision")
    with pytest.raises(ChoiceNeededError, match="Which one to share"):
        lore.run("share", id="commits", text="Mind the commits.")
    assert "Git ignores it" in lore.run("share", id=lesson.id).message


def test_a_lesson_about_a_file_never_turns_into_a_rule_for_every_session(project):
    write(project, "gone.md", "src/old.py leaks, and/or hangs. See example.com/a.html.")
    write(project, "flat.md", "---\nfiles: [orders.py]\n---\nIt commits.")
    write(project, "slash.md", "---\ncues:\n  files: [/orders.py]\n---\nIt commits.")
    checked = checks.check_team_files(project)
    assert checked.gone == [".pi/lore/gone.md is about src/old.py, which the repository no longer has."]
    assert "`files` outside `cues`" in checked.broken[0]


def test_a_new_agents_md_does_not_hide_claude_md(project):
    write(project, "squash.md", RULE)
    (project / "CLAUDE.md").write_text("Be kind.\n")
    with pytest.raises(BadInputError, match="in place of your CLAUDE"):
        checks.update_agents_file(project)
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    checks.update_agents_file(project)
    assert RULE in (project / "CLAUDE.md").read_text()


def test_forget_hides_one_for_this_user_and_leaves_the_file(lore, project, tmp_path):
    write(project, "a.md", RULE)
    write(project, "b.md", RULE)
    commit(project)
    git(project, "worktree", "add", "-b", "other", tmp_path / "tree")
    turn = lore.add_episode(RULE, "Noted.")
    lore.run("trust", yes=True)
    with pytest.raises(BadInputError, match=r"Edit \.pi/lore/a\.md"):
        lore.run("correct", id="squash commits", text="Never squash commits.")

    lore.run("forget", id="squash commits")
    assert brief(lore) == brief(lore, cwd=tmp_path / "tree") == git(project, "status", "--short") == ""
    assert lore.read(turn.id).prompt == RULE
    lore.run("undo")
    assert brief(lore).count(RULE) == brief(lore, cwd=tmp_path / "tree").count(RULE) == 1


def test_the_check_and_agents_md_need_no_daemon(cli, project, scratch_home):
    write(project, "squash.md", f"{RULE} <!-- pi-lore:end -->")
    write(project, "gone.md", "---\ncues:\n  files: [old.py]\n---\nIt leaks.")
    (project / "AGENTS.md").write_bytes(own := b"\xef\xbb\xbf# Ours\r\n\r\nBe kind.")
    assert "gone.md is about old.py" in cli.run("share", "--check").stdout
    cli.run("share", "--agents-md")
    (project / "AGENTS.md").write_bytes((project / "AGENTS.md").read_bytes() + b"After.")
    write(project, "tags.md", "Sign every tag.")
    assert cli.json("share", "--check")["is_behind"]
    cli.run("share", "--agents-md")
    written = (project / "AGENTS.md").read_bytes()
    assert written.startswith(own + b"\r\n\r\n<!-- pi-lore:start") and written.endswith(b"end -->\r\nAfter.")
    assert written.count(RULE.encode()) == 1 and b"- Sign every tag.\r\n" in written and b"leaks" not in written

    for text, fault in (("---\nkind: [\n---\nText.", "invalid YAML"), ("Hi.\npassword=Zk48hvq0wX", "secret in line 2")):
        write(project, "bad.md", text)
        done = cli.run("share", "--check", check=False)
        assert done.returncode == 1 and fault in done.stdout and "Zk48" not in done.stdout
    assert not (scratch_home / ".pi" / "agent" / "lore").exists()
