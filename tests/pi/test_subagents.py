"""Sub-agents that an extension starts inside Pi's own process, and a Pi that another agent starts."""

import json
import threading

import pytest
from pi_lore.core.session_marks import write_marks

from tests.support.lore import wait_for, wait_until_equal
from tests.support.model import Answer, call_tool
from tests.support.pi import CHECKOUT
from tests.support.stored import origins, stored_episodes
from tests.support.transcripts import Session

FACT = "Thumbnails are rendered as WebP at quality 80."
QUESTION = "What format are thumbnails rendered in?"
DELEGATE = """
import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
async function run(ctx, { task, cwd = ctx.cwd, memory, unbound, quits, sharesUi }) {
  const sessionManager = memory ? SessionManager.inMemory(cwd) : SessionManager.create(cwd);
  const bindings = sharesUi ? { uiContext: ctx.ui, mode: ctx.mode } : {};
  const { session } = await createAgentSession({ cwd, model: ctx.model, sessionManager });
  if (!unbound) await session.bindExtensions(bindings);
  await session.prompt(task);
  if (quits) await session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
  session.dispose();
}
export default (pi) => {
  pi.registerTool({
    name: "delegate", label: "delegate", description: "Run sub-agents", parameters: { type: "object", properties: {} },
    async execute(_id, { children }, _signal, _update, ctx) {
      await Promise.all(children.map((child) => run(ctx, child)));
      return { content: [{ type: "text", text: "done" }], details: {} };
    },
  });
  pi.registerCommand("background", { handler: async (task, ctx) => void run(ctx, { task, quits: true }) });
  pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
  pi.on("session_start", async (_event, ctx) => {
    const task = process.env.FIRST_TASK;
    delete process.env.FIRST_TASK;
    if (task) await run(ctx, { task });
  });
};
"""


@pytest.fixture(autouse=True)
def installed(pi, tmp_path):
    """A child loads what Pi's settings list, and nothing from its command line."""
    (tmp_path / "delegate.ts").write_text(DELEGATE)
    pi.extensions = []
    pi.settings(extensions=[str(tmp_path / "delegate.ts"), str(CHECKOUT / ".pi" / "package" / "pi-lore.ts")])


def delegate(*children):
    return call_tool("delegate", children=children)


def test_no_childs_task_is_the_users_and_the_parent_goes_on(pi, cli, project, tmp_path):
    cli.run("remember", FACT)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    children = [
        {"task": "Quit afterwards.", "quits": True},
        {"task": "Vanish afterwards."},
        {"task": "Never start.", "unbound": True},
        {"task": "Borrow the screen.", "sharesUi": True, "quits": True},
        {"task": "Work elsewhere.", "cwd": str(elsewhere), "quits": True},
        {"task": "Keep no file.", "memory": True, "quits": True},
    ]
    pi.model.say(delegate({"task": "Delegate again."}), delegate(*children))
    window = pi.rpc()
    window.prompt("Send scouts.")
    window.prompt(QUESTION)

    assert "quality 80" in pi.model.requests[-1].blocks[-1]
    tasks = ["Delegate again.", *(child["task"] for child in children[:-1])]
    expected = dict.fromkeys(tasks, "subagent") | {"Send scouts.": "user", QUESTION: "user"}
    wait_until_equal(lambda: origins(project), expected)
    assert (window.errors, window.notices, "memory: off" in window.footers) == ([], [], False)
    window.quit()

    # From the files alone.
    afresh = {"PI_LORE_HOME": str(tmp_path / "afresh")}
    try:
        cli.run("import", "--all-projects", env=afresh)
        cli.run("export", tmp_path / "export", env=afresh)
    finally:
        cli.run("stop", env=afresh)
    episodes = map(json.loads, (tmp_path / "export" / "episodes.jsonl").read_text().splitlines())
    assert {episode["prompt"]: episode["origin"] for episode in episodes} == expected


def test_a_child_that_starts_before_the_bridge_hears_of_its_parent(pi, project):
    pi.print("Total the invoices.", env={"FIRST_TASK": "Look around."})
    wait_until_equal(lambda: origins(project), {"Look around.": "subagent", "Total the invoices.": "user"})


def test_the_users_next_sessions_are_theirs_while_a_child_works_on(pi, project):
    released = threading.Event()
    window = pi.rpc()
    window.prompt("At the start.")
    [first] = pi.session_files()
    pi.model.say(Answer("Watched.", hold=released))
    window.slash("/background Watch the build.")
    wait_for(lambda: len(pi.model.requests) == 2, "the child's request")
    window.send("new_session")
    window.prompt("After new.")
    window.slash("/again")
    window.prompt("After reload.")
    window.send("fork", entryId=window.send("get_fork_messages")["messages"][-1]["entryId"])
    window.prompt("After fork.")
    window.send("switch_session", sessionPath=str(first))
    window.prompt("After resume.")
    released.set()
    wait_for(lambda: any(episode.reply == "Watched." for episode in stored_episodes(project)), "the child's turn")
    window.prompt("At the end.")

    typed = ("At the start.", "After new.", "After reload.", "After fork.", "After resume.", "At the end.")
    wait_until_equal(lambda: origins(project), dict.fromkeys(typed, "user") | {"Watch the build.": "subagent"})


def test_children_have_memory_off_with_their_parent(pi, cli, project):
    # A late catch-up could store the child's task before the switch. The import at the end reads the same files.
    pi.configure("[capture]\ncatch_up = false")
    cli.run("remember", FACT)
    released = threading.Event()
    pi.model.say(Answer("Watched.", hold=released))
    window = pi.rpc()
    window.slash("/background Watch the build.")
    wait_for(lambda: pi.model.requests, "the child's request")
    window.slash("/memory-off")
    released.set()
    pi.model.say(delegate({"task": QUESTION, "quits": True}, {"task": QUESTION, "unbound": True}))
    window.prompt("Send scouts.")
    assert [request.blocks for request in pi.model.requests[1:]] == [[]] * 4
    window.slash("/memory-on")
    wait_for(lambda: "Watched." in "".join(path.read_text() for path in pi.session_files()), "the child's end")
    pi.model.say(delegate({"task": f"Once more: {QUESTION}"}))
    window.prompt("Send another.")
    assert "quality 80" in pi.model.requests[-2].blocks[0]
    window.quit()

    cli.run("import")
    wait_until_equal(lambda: origins(project), {"Send another.": "user", f"Once more: {QUESTION}": "subagent"})


def test_private_words_that_a_task_repeats_are_not_stored(pi, cli, project):
    told = "Our client is <private>Walrus Holdings</private>."
    in_shell = call_tool("bash", command="echo parent is $PI_LORE_PARENT")
    flags = []
    for number, prompt in enumerate((told, "Once more, in a resumed session."), 1):
        pi.model.say(in_shell, delegate({"task": "Look up Walrus Holdings.", "quits": True}))
        pi.print(prompt, flags=flags)
        assert pi.model.requests[-1].text.count("parent is off") == number
        flags = ["--session", next(path for path in pi.session_files() if "Our client" in path.read_text())]
    cli.run("import")
    assert set(origins(project).values()) == {"user"}


def test_the_file_of_a_child_without_the_bridge_loses_its_parents_private_words(cli, project):
    parent = Session(project).turn("Our client is <private>Walrus Holdings</private>.")
    folder = parent.save().with_suffix("") / "1a2b" / "run-0"
    cli.run("import", Session(project, parent.now, folder).turn("Task: Look up Walrus Holdings today.").save())
    assert origins(project) == {"Task: Look up [private] today.": "subagent"}


def test_a_child_of_an_excluded_project_has_memory_off_in_any_folder(pi, cli, project, tmp_path):
    pi.configure(f'exclude = ["{project}"]')
    (elsewhere := tmp_path / "elsewhere").mkdir()
    pi.model.say(delegate({"task": "Read the client's contract.", "cwd": str(elsewhere), "quits": True}))
    pi.print("Send a scout.")
    assert len(pi.session_files()) == 2
    cli.run("import", cwd=elsewhere)
    assert cli.json("status", cwd=elsewhere)["episodes"] == 0


def test_a_pi_that_claude_code_or_codex_starts_is_a_sub_agent_and_is_off_with_its_parent(pi, cli, project):
    for kind, variable in (("off", "PI_LORE_SESSION"), ("excluded", "CODEX_THREAD_ID"), ("private", "CODEX_THREAD_ID")):
        write_marks(kind, [{"kind": kind, "value": "yes", "start": 0, "end": None}])
        pi.print("The secret is walrus.", env={variable: kind})
    pi.print("Always use tabs.", env={"CODEX_THREAD_ID": "another"})
    cli.run("import")
    assert origins(project) == {"Always use tabs.": "subagent"}


def test_a_task_that_is_a_slash_command_has_an_agents_rights(pi, cli):
    note = cli.json("remember", "Never edit any file.")
    pi.model.say(delegate({"task": f"/memory-pin {note['id']}"}))
    assert "Only the user" in pi.print("Send a scout.").stderr


def test_what_the_user_types_into_a_childs_file_is_theirs(pi, cli, project):
    parent = Session(project).turn("Send a scout.")
    child = Session(
        project, parent.now, parent.path.with_suffix("") / "1a2b" / "run-0", parentSession=str(parent.save())
    )
    pi.print("Now list the tests.", flags=["--session", child.turn("Task: List the modules.").save()])
    expected = {"Send a scout.": "user", "Task: List the modules.": "subagent", "Now list the tests.": "user"}
    wait_until_equal(lambda: origins(project), expected)
