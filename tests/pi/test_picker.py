import subprocess

from tests.support.lore import wait_for
from tests.support.pi import CHECKOUT, TOOLS
from tests.support.transcripts import START_MS, Rollout, Session


def test_type_move_and_enter_resumes_the_right_session(pi, project, tmp_path):
    Session(project).turn("deadlock deadlock in the pool", "The deadlock is gone.").save()
    wanted = Session(project, START_MS + 10**6).turn("修复 the exporter " + "宽" * 100, "It had a deadlock too.")
    wanted.turn("and then?", "Only the resumed transcript shows this.").save()
    Session(project, START_MS + 10**7).turn("unrelated newest").save()
    (tmp_path / "other").mkdir()
    Session(tmp_path / "other").turn("a deadlock elsewhere, in a long and rambling session " + "la " * 300).save()
    terminal = pi.terminal()

    terminal.enter("/rs")
    terminal.wait("› unrelated newest")
    terminal.type("re:(")
    terminal.wait("missing )")
    terminal.press("Escape")
    wait_for(lambda: "Resume a session" not in terminal.screen, "the picker to close")

    terminal.enter("/rs dea")
    terminal.wait("1 of 2")
    terminal.type("dl")
    terminal.press("Tab")
    terminal.wait("a deadlock elsewhere")
    terminal.press("Tab", "Down")
    screen = terminal.wait("It had a deadlock too.")
    assert "› 修复" in screen and "unrelated" not in screen and "resumed transcript" not in screen
    terminal.press("Enter")
    terminal.wait("Only the resumed transcript shows this.")
    terminal.enter("carry on here")
    wait_for(lambda: "carry on here" in wanted.path.read_text(), "the prompt to reach the resumed file")


def test_another_agents_session_gives_its_command_and_pi_stays_where_it_is(pi, project, tmp_path):
    rollout = Rollout(project, home=tmp_path / "codex").turn("the pool has a deadlock")
    rollout.save()
    pi.env["CODEX_HOME"] = str(rollout.home)
    terminal = pi.terminal()
    terminal.enter("/rs deadlock")
    assert "Enter show command" in terminal.wait("› [Codex] the pool has a deadlock")
    terminal.press("Enter")
    assert "Pi cannot open a Codex session" in terminal.wait(f"codex resume {rollout.id}")


def test_outside_the_tui_it_prints_the_list(pi, project):
    path = Session(project).turn("the pool has a deadlock", "Take the locks in order.").save()
    window = pi.rpc()
    listed = window.slash("/rs deadlock")
    assert "the pool has a «deadlock»" in listed and "locks in order" not in listed
    assert "locks in order" in window.slash(f"/memory-sessions --session {path} --around 1")


SLOW_FIRST_REPLY = """
const { PickerState } = await import(process.argv[1]);
const asked = [];
const search = async ({ text }) => {
  asked.push(text);
  if (text === "a") await new Promise((resolve) => setTimeout(resolve, 50));
  return { results: [text + 1, text + 2] };
};
const state = new PickerState(search, { text: "a", isOtherList: false });
state.ask({ text: "ab" });
state.ask({ text: "abc" });
state.move(1);
const chosen = await state.choice();
process.once("beforeExit", () => console.log(asked.join(), chosen, state.row));
"""


def test_a_slow_reply_never_wins_and_keys_typed_ahead_act_on_the_newest_list():
    module = (CHECKOUT / ".pi" / "package" / "picker-state.ts").as_uri()
    command = [TOOLS / "node", "--input-type=module", "--eval", SLOW_FIRST_REPLY, module]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "a,abc abc2 abc2\n"


def test_it_fits_a_narrow_terminal(pi, project):
    Session(project).turn("修复 the exporter " + "宽" * 100, "It had a deadlock.").save()
    terminal = pi.terminal()
    terminal.resize(40)
    terminal.enter("/rs deadlock")
    terminal.wait("› 修复")
    terminal.wait("It had a deadlock.")  # Pi stops with an error at any line that is wider than the terminal
