from tests.support.lore import wait_for
from tests.support.transcripts import START_MS, Session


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
    terminal.wait("unclosed group")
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


def test_outside_the_tui_it_prints_the_list(pi, project):
    Session(project).turn("the pool has a deadlock").save()
    assert "the pool has a «deadlock»" in pi.print("/rs deadlock").stdout
