"""Whatever happens to the daemon or to Pi, the other goes on."""

import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.lore import wait_for, wait_until_equal
from tests.support.model import Answer, call_tool
from tests.support.pi import CHECKOUT, TOOLS
from tests.support.processes import processes_of
from tests.support.stored import stored_episodes

pytestmark = pytest.mark.cold_daemon


def connected(window, since=0):
    wait_for(lambda: any(footer.startswith("memory: on") for footer in window.footers[since:]), "a connection")


def test_a_hung_daemon_holds_no_prompt_and_is_replaced(pi, cli, project):
    pi.configure("[injection]\ndeadline_ms = 200\ncold_deadline_ms = 200")
    window = pi.rpc()
    connected(window)
    hung = cli.json("status")["pid"]
    os.kill(hung, signal.SIGSTOP)
    since = len(window.footers)
    window.prompt("Rename the basket module to cart.")

    [gave_up, *_] = [n for n, footer in enumerate(window.footers) if n >= since and "too slow" in footer]
    assert pi.model.requests[-1].blocks == []
    connected(window, gave_up)
    assert cli.json("status")["pid"] != hung
    assert [episode.prompt for episode in stored_episodes(project, 1)] == ["Rename the basket module to cart."]
    assert window.errors == []


def test_print_mode_exits_beside_a_hung_daemon(pi, cli, project):
    pi.configure("[injection]\ndeadline_ms = 200\ncold_deadline_ms = 200")
    os.kill(cli.json("status")["pid"], signal.SIGSTOP)
    assert pi.print("Rename the basket module to cart.").stdout == "Noted.\n"

    connected(pi.rpc())
    assert [episode.prompt for episode in stored_episodes(project, 1)] == ["Rename the basket module to cart."]


def test_with_a_long_deadline_quitting_waits_for_a_stalled_daemon(pi, cli, project):
    pi.model.say(*(call_tool("bash", command=f"echo {name}") for name in "abc"), "Said all three.")
    window = pi.rpc()
    window.prompt("Say three letters.")
    stored_episodes(project, 1)
    stalled = cli.json("status")["pid"]
    os.kill(stalled, signal.SIGSTOP)
    window.process.stdin.close()
    try:
        with pytest.raises(subprocess.TimeoutExpired):
            window.process.wait(2)
    finally:
        os.kill(stalled, signal.SIGCONT)

    assert window.process.wait(60) == 0
    assert "Goal: Say three letters." in stored_episodes(project, 1, form="handoff")[0].text


def test_a_daemon_killed_in_mid_turn_loses_nothing(pi, cli, project):
    killed = threading.Event()
    pi.model.say(Answer("Done.", hold=killed))
    window = pi.rpc()
    window.send("prompt", message="Pin libvips to 8.14 for the thumbnail worker.")
    wait_for(lambda: pi.model.requests, "the request")
    os.kill(cli.json("status")["pid"], signal.SIGKILL)
    killed.set()
    window.settled()
    window.prompt("Now update the changelog.")

    wait_until_equal(lambda: [episode.reply for episode in stored_episodes(project)], ["Done.", "Noted."])
    assert window.errors == []


def test_a_broken_config_is_one_notice_and_pi_works_on(pi, project):
    pi.configure("[injection]\nbudget_tokns = 500")
    window = pi.rpc()
    window.prompt("List the invoices.")
    window.prompt("Total the invoices.")
    wait_for(lambda: window.notices, "a notice")
    [notice] = window.notices
    assert "budget_tokens" in notice

    pi.configure("")
    assert len(stored_episodes(project, 2)) == 2


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="processes are listed through /proc")
def test_ten_killed_pis_leave_no_process(pi, tmp_path):
    pi.configure("idle_minutes = 0.02")
    for number in range(10):
        window = pi.rpc()
        window.send("get_state")
        if number % 3 == 2:
            window.prompt(f"Look at ticket {number}.")
            assert len(processes_of(tmp_path)) >= 2
        window.kill()

    wait_for(lambda: not processes_of(tmp_path), "every process to end")


PUT_OFF = """
const { withinMoving } = await import(process.argv[1]);
let deadline = performance.now() + 20;
const waited = withinMoving(() => deadline, new Promise((resolve) => setTimeout(resolve, 100, "answer")));
deadline += 60_000;
console.log(await waited, await withinMoving(() => 0, new Promise(() => {})));
"""


def test_a_wait_follows_a_deadline_that_the_settings_put_off():
    module = (CHECKOUT / ".pi" / "package" / "waiting.ts").as_uri()
    command = [TOOLS / "node", "--input-type=module", "--eval", PUT_OFF, module]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "answer undefined\n"
