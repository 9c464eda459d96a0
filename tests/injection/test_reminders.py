"""What is said in the tool loop, through Claude Code's hook events."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from pi_lore.consolidation.fix_finder import FixFinder
from pi_lore.core.records.episode import ToolUse
from pi_lore.core.records.lesson import Cues
from pi_lore.memory.injection.ledger import InjectionLedger

from tests.support.facts import taught
from tests.support.learning import ran

TRAP = "save_order commits by itself."


@pytest.fixture
def hook(lore):
    def send(name, session="now", **event):
        caller = {"surface": "hook", "session_id": session}
        output = lore.run("claude-code-hook", caller, event={"hook_event_name": name} | event).output
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    return send


@pytest.fixture
def step(hook):
    def send(tool, output="", session="now", **arguments):
        return hook("PostToolUse", session, tool_name=tool, tool_input=arguments, tool_response={"stdout": output})

    return send


def trap(lore, text=TRAP, symbol="save_order", **cues):
    return taught(lore, text, "pitfall", "assistant", cues=Cues(files=("orders.py",), symbols=(symbol,), **cues))


def test_a_pitfall_comes_once_when_its_file_is_read_also_after_a_restart_and_again_after_compaction(lore, hook, step):
    lesson = trap(lore)
    assert step("Read", file_path="other.py") == ""
    assert f"- {TRAP} [{lesson.short_id}; the agent's conclusion]" in step("Bash", command="cat orders.py | head")
    lore.restart()
    assert step("Read", file_path=str(lore.folder / "orders.py")) == ""
    hook("SessionStart", source="compact")
    assert TRAP in step("Edit", file_path="orders.py")


def test_explain_shows_a_reminder_and_records_none_of_the_steps_arguments(lore, hook, step):
    trap(lore)
    hook("UserPromptSubmit", prompt="use <private>heron-12</private>")
    step("Bash", command="ssh heron-12 true; cat orders.py")
    explained = lore.run("explain").render()
    assert "Reminder after Bash:" in explained and "orders.py was touched" in explained
    assert "heron-12" not in lore.run("injections").model_dump_json()


def test_steps_that_are_reported_side_by_side_are_told_once(lore, step):
    trap(lore)
    with ThreadPoolExecutor(4) as pool:
        told = pool.map(lambda n: step("Read", session=f"s{n // 4}", file_path="orders.py"), range(80))
        assert sum(map(bool, told)) == 20


@pytest.mark.parametrize("later", ["go test ./billing --help", "go test ./login"])
def test_a_run_that_fixed_nothing_is_not_told_as_the_fix(lore, hook, later):
    error = "error: the linker cannot find libpq"
    lore.add_episode("test", "No luck.", tools=(ran("go test ./billing", error), ran(later)))
    lore.store.part(FixFinder).drain()
    assert hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "go test ./billing"}, error=error) == ""
    lore.add_episode("again", "Done.", tools=(ran("go test ./billing", error), ran("CGO_ENABLED=0 go test ./billing")))
    lore.store.part(FixFinder).drain()
    assert "CGO_ENABLED=0" in failure(hook, "go test ./billing", error)


def test_a_fork_is_not_told_what_its_transcript_holds(lore, hook, step, tmp_path):
    trap(lore)
    told = step("Read", file_path="orders.py")
    assert "<MemoryContext>" in told
    attachment = {"type": "hook_additional_context", "content": [told]}
    (tmp_path / "fork.jsonl").write_text(json.dumps({"type": "attachment", "attachment": attachment}) + "\n")
    hook("SessionStart", "fork", source="resume", transcript_path=str(tmp_path / "fork.jsonl"))
    assert step("Read", session="fork", file_path="orders.py") == ""


def test_in_a_large_file_only_the_part_that_is_touched_counts(lore, project, step):
    filler = "".join(f"x{number} = {number}\n" for number in range(400))
    (project / "orders.py").write_text(f"def save_order():\n    total = 1\n{filler}def refund():\n    fee = 2\n")
    trap(lore)
    assert step("Read", "all of it, with save_order", file_path="orders.py") == ""
    assert step("Edit", file_path="orders.py", old_string="fee = 3", new_string="fee = 2") == ""
    assert TRAP in step("Edit", file_path="orders.py", old_string="total = 0", new_string="total = 1")


def test_a_file_that_many_lessons_cite_needs_the_task_to_be_on_their_topic(lore, hook, step):
    for topic in ("paid invoices", "used coupons", "lost parcels", "old receipts"):
        trap(lore, f"Rounding of {topic} happens twice.", "rounded", topics=(topic,))
    assert step("Read", file_path="orders.py") == ""
    hook("UserPromptSubmit", prompt="fix the rounding of used coupons")
    lore.store.part(InjectionLedger).update("now", blocks=[])  # as if the prompt itself had brought up nothing
    assert [line[19:26] for line in step("Read", file_path="orders.py").splitlines() if line[0] == "-"] == ["coupons"]


def test_a_known_failure_comes_with_what_worked_even_behind_a_pipe_and_a_new_one_with_nothing(lore, step):
    missing = "bash: python: command not found"
    lore.add_episode("check", "Done.", tools=(ran("python check.py", missing), ran("python3 check.py")))
    lore.store.part(FixFinder).drain()
    assert step("Bash", "bash: ruby: command not found", command="ruby a.rb 2>&1 | tail") == ""
    assert step("Bash", missing, command="cat old.log") == ""
    assert "`python3 check.py` worked" in step("Bash", missing, command="python other.py 2>&1 | tail -3")
    assert step("Bash", missing, command="python third.py 2>&1 | tail -3") == ""


def test_an_error_that_an_edit_got_past_names_the_file_at_a_step_and_at_a_prompt(lore, hook, ask):
    error = "db/rows.go:{}:3: error is not nil but it returns nil (nilerr)"
    steps = (ran("make lint", error.format(7)), ToolUse(name="edit", target="db/rows.go"), ran("make lint"))
    lore.add_episode("tidy up", "Done.", tools=steps)
    told = hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "make lint"}, error=error.format(90))
    assert "Then `make lint` worked after an edit of db/rows.go." in told
    assert "worked after an edit of db/rows.go" in ask(f"what now?\n{error.format(12)}")


@pytest.mark.parametrize(
    ("then", "now", "is_told"),
    [
        ("db/rows.go:7:3: declared and not used: row", "web/form.go:2:1: declared and not used: row", False),
        ("Testing stopped, since a build step failed", "Testing stopped, since a build step failed", False),
        ("web/form.go:2:1: undefined: rows.Scan", "web/list.go:9:1: undefined: rows.Scan", True),
        ("KeyError: 'DB_URL'", "KeyError: 'DB_URL'", True),
    ],
)
def test_an_edit_is_told_at_a_step_only_if_it_points_somewhere(lore, hook, then, now, is_told):
    steps = (ran("make check", then), ToolUse(name="edit", target="db/rows.go"), ran("make check"))
    lore.add_episode("tidy up", "Done.", tools=steps)
    told = hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "make check"}, error=now)
    assert ("db/rows.go" in told) == is_told


def test_a_command_that_worked_only_after_another_is_not_told_as_a_retry(lore, hook):
    error = "error: failed to push some refs to 'origin'"
    lore.add_episode("push", "Done.", tools=(ran("git push", error), ran("git pull --rebase"), ran("git push")))
    told = hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "git push"}, error=error)
    assert "worked after `git pull --rebase`." in told


def test_of_a_long_line_the_command_that_was_redone_is_told(lore, step):
    missing, line = "bash: python: command not found", f"cd tools && echo {'=' * 100} && {{}} check.py | tail"
    steps = (ran(line.format("python"), missing), ran(line.format("uv run python")))
    lore.add_episode("check", "Done.", tools=steps)
    assert "`uv run python check.py` worked" in step("Bash", missing, command="python other.py | tail")


def test_a_lesson_about_a_command_comes_with_the_one_that_usually_precedes_it(lore, step):
    for _ in range(3):
        lore.add_episode("commit", "Done.", tools=(ran("git status"), ran("git commit -m x")))
    taught(lore, "The commit hook needs Docker.", "pitfall", "assistant", cues=Cues(commands=("git commit",)))
    assert step("Bash", command="git log") == ""
    assert "needs Docker" in step("Bash", command="git status --short")


def test_a_note_with_cues_is_a_reminder_and_the_setting_stops_all(lore, step):
    front = "---\ncues:\n  files: infra/\n  commands: terraform apply\nwhy: It is shared.\n---\n"
    (lore.store.paths.notes / "global").mkdir(parents=True, exist_ok=True)
    (lore.store.paths.notes / "global" / "infra.md").write_text(f"{front}Ask before changing infra.\n")
    lore.run("note-list")
    assert "Ask before changing infra. Why: It is shared." in step("Write", file_path="infra/dns/main.tf")
    assert "Ask before" in step("Bash", session="two", command="terraform apply -auto-approve")
    lore.configure("[injection]\nreminders = false\n")
    assert step("Write", session="three", file_path="infra/main.tf") == ""


def test_a_sub_agent_is_told_apart_from_its_parent(lore, hook):
    trap(lore)
    read = {"tool_name": "Read", "tool_input": {"file_path": "orders.py"}}
    told = [TRAP in hook("PostToolUse", agent_id=agent, **read) for agent in ("a1", "a1", None, None)]
    assert told == [True, False, True, False]


@pytest.mark.usefixtures("warm_daemon")
def test_the_command_stores_a_turn_tells_the_next_session_and_never_fails(cli, project, tmp_path):
    said = (
        {"role": "user", "content": "Remember that we never deploy on Fridays."},
        {"role": "assistant", "content": "OK."},
    )
    entries = [
        {"type": m["role"], "uuid": m["role"], "sessionId": "a", "timestamp": "2026-01-05T09:00:00Z", "message": m}
        for m in said
    ]
    (tmp_path / "a.jsonl").write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    events = [("a", "SessionStart"), ("a", "Stop"), ("a", "SessionEnd"), ("b", "Unheard"), ("b", "SessionStart")]
    shared = {"cwd": str(project), "timestamp": "2026-01-05T09:00:05Z", "source": "startup"}
    lines = [
        json.dumps(shared | {"session_id": s, "hook_event_name": name, "transcript_path": str(tmp_path / f"{s}.jsonl")})
        for s, name in events
    ]
    done = cli.run("hook", "claude-code", "--batch", stdin="\n".join(["[not json", *lines]))
    *quiet, last = map(json.loads, done.stdout.splitlines())
    assert quiet == [{}] * 5 and "pi-lore: " in done.stderr
    assert "never deploy on Fridays" in last["hookSpecificOutput"]["additionalContext"]
    assert last["systemMessage"].startswith("New rule: ")
    assert cli.run("hook", "claude-code", stdin="7").stdout == ""


def failure(hook, command, error):
    return hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=error)


@pytest.mark.parametrize(
    ("then", "told"), [("git add a.py 'app/[id].py'", "quoted, as in `git add 'app/[id].py'`"), ("git add -A", None)]
)
def test_quoting_an_argument_is_a_fix_and_leaving_it_out_is_none(lore, hook, then, told):
    failed = ran("git add a.py app/[id].py", "zsh: no matches found: app/[id].py")
    lore.add_episode("commit", "Done.", tools=(failed, ran(then)))
    lore.store.part(FixFinder).drain()
    block = failure(hook, "git add web/[page].py", "zsh: no matches found: web/[page].py")
    assert told in block if told else block == ""


def test_an_error_with_many_causes_brings_no_old_edit(lore, hook):
    vague, bare = "The build was cancelled because a target failed.", "error: expect(received).toContain(expected)"
    telling = "KeyError: 'DB_URL'"
    for error, path in ((vague, "a.c"), (vague, "b.c"), (bare, "c.ts"), (telling, "d.env")):
        lore.add_episode(path, "Done.", tools=(ran("make", error), ToolUse(name="edit", target=path), ran("make")))
    assert failure(hook, "make", vague) == failure(hook, "make", bare) == ""
    assert "d.env" in failure(hook, "make", telling)


def test_an_error_is_not_told_again_beside_another(lore, hook):
    error = "error: the schema is out of date"
    lore.add_episode("build", "Done.", tools=(ran("make", error), ToolUse(name="edit", target="a.sql"), ran("make")))
    assert "a.sql" in failure(hook, "make", f"error: cannot find Invoice\n{error}")
    assert failure(hook, "make", f"error: cannot find Parcel\n{error}") == ""


def test_a_trap_of_a_whole_file_comes_when_it_is_edited_however_large(lore, project, step):
    (project / "site.toml").write_text("a = 1\n" * 400)
    taught(lore, "Mirror each change in the example.", "pitfall", "assistant", cues=Cues(files=("site.toml",)))
    assert step("Read", file_path="site.toml") == ""
    assert "Mirror each" in step("Edit", file_path="site.toml", old_string="a = 0", new_string="a = 1")


def test_the_watchlist_has_a_word_of_each_cue_and_of_what_comes_before_a_cued_command(lore):
    empty = lore.run("watchlist")
    assert (empty.words, lore.run("watchlist", version=empty.version).words) == ([], None)
    for _ in range(3):
        lore.add_episode("ship", "Done.", tools=(ran("git status"), ran("make release")))
    taught(lore, TRAP, "pitfall", cues=Cues(files=("app/[id]/orders.py", "src/db/"), commands=("make release",)))
    assert lore.run("watchlist", version=empty.version).words == ["db", "orders", "release", "status"]


def test_in_a_file_that_many_sessions_pass_a_lessons_symbol_must_be_there(lore, project, chat, step):
    for day in range(1, 13):
        chat((f"Job {day}.", "Done."), files=("orders.py",) * (day < 5), days_ago=day)
    trap(lore)
    (project / "orders.py").write_text("def refund(): ...\n")
    assert step("Read", file_path="orders.py") == ""
    (project / "orders.py").write_text("def save_order(): ...\n")
    assert TRAP in step("Read", file_path="orders.py")


def test_a_command_that_has_just_worked_is_not_recommended(lore, step):
    cues = Cues(commands=("make check", "make test"))
    taught(lore, "Use `make check`, as `make test` skips lint.", "command", "tool", cues=cues, runs="make check")
    assert step("Bash", command="make check") == ""
    assert "skips lint" in step("Bash", command="make test")


def test_a_lesson_on_other_options_of_a_command_is_told(lore, step):
    reply = "gh api repos/o/r/pulls/1/comments/2/replies -X POST"
    taught(lore, f"Reply with `{reply}`.", "command", "tool", cues=Cues(commands=("gh api",)), runs=reply)
    assert step("Bash", command=reply.replace("2", "7")) == ""
    assert "Reply with" in step("Bash", command="gh api repos/o/r/pulls/1/comments")


def test_a_lint_rule_that_keeps_being_broken_comes_with_an_edit_in_its_language(lore, step):
    cues = Cues(errors=("db/rows.go:7:3: error is not nil but it returns nil (nilerr)",))
    taught(lore, "Lint rejects returning nil after an error.", "fix", "tool", cues=cues)
    assert step("Edit", file_path="web/form.go") == ""
    again = taught(lore, "Lint rejects returning nil after an error.", "fix", "tool", cues=cues)
    assert (again.recurrence, lore.run("watchlist").words) == (1, ["go"])
    assert step("Read", file_path="web/form.go") == step("Edit", file_path="README.md") == ""
    assert "returning nil" in step("Edit", file_path="web/form.go")


def test_a_fix_is_not_told_to_an_agent_that_has_just_applied_it(lore, step):
    cues = Cues(commands=("git push",))
    taught(lore, "A new branch needs `git push -u`.", "fix", "tool", cues=cues, runs="git push -u origin x")
    assert step("Bash", command="git push -u origin y") == ""
    assert "needs" in step("Bash", command="git push")


def test_what_only_describes_a_symbol_waits_for_an_edit_of_that_symbol(lore, project, step):
    (project / "orders.py").write_text("def refund(): ...\n")
    cues = Cues(files=("orders.py",), symbols=("save_order",))
    taught(lore, "save_order takes cents.", "decision", "assistant", cues=cues)
    assert step("Edit", file_path="orders.py", new_string="def refund(): ...") == ""
    assert "cents" in step("Edit", file_path="orders.py", new_string="save_order(1)")


def test_a_flag_that_answered_the_next_error_is_not_told_for_the_first(lore, hook):
    ignored, line = "hint: Use -f if you really want to add them.", "git add {} && git commit -m x"
    steps = (ran(line.format("a.log"), ignored), ran(line.format("a.py"), "error: gpg failed to sign the data"))
    lore.add_episode("commit", "Done.", tools=(*steps, ran("git commit --no-gpg-sign -m x")))
    assert hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "git add b.log"}, error=ignored) == ""
    lore.store.part(FixFinder).drain()
    assert "--no-gpg-sign" in failure(hook, "git commit -m y", "error: gpg failed to sign the data")
