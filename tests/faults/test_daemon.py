"""The daemon's life, through the real command."""

import asyncio
import importlib
import json
import os
import shutil
import signal
import socket
import stat
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from pi_lore.app.daemon.listener import listening
from pi_lore.app.daemon.server import Daemon
from pi_lore.core import client as client_module
from pi_lore.core import launcher
from pi_lore.core.address import Address, read_run_record, write_run_record
from pi_lore.core.client import Client
from pi_lore.core.errors import BadInputError, LoreError, UnavailableError, error_from_code
from pi_lore.core.paths import find_store

from tests.support.lore import git, wait_for
from tests.support.processes import is_running


def test_twenty_clients_starting_at_once_get_one_daemon(cli):
    with ThreadPoolExecutor(20) as pool:
        pids = set(pool.map(lambda _: cli.json("status")["pid"], range(20)))
    assert len(pids) == 1
    assert find_store(cli.folder).log.read_text().count("serves") == 1


def test_stop_succeeds_and_creates_nothing_when_no_daemon_runs(cli):
    assert cli.json("stop") == {"stopped": False}
    assert not find_store(cli.folder).home.exists()


def test_a_killed_daemon_and_its_stale_socket_are_replaced_under_a_very_long_path(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PI_LORE_HOME", str(tmp_path / ("mémoire longue " * 10) / ("x" * 120)))
    first = cli.json("status")["pid"]
    stale = Path(Address.read(find_store(cli.folder)).socket)
    assert stat.S_IMODE(stale.parent.stat().st_mode) == 0o700
    os.kill(first, signal.SIGKILL)
    assert cli.json("status")["pid"] != first
    assert not stale.parent.exists()


def test_a_hung_daemon_is_replaced(cli, monkeypatch):
    hung = cli.json("status")["pid"]
    os.kill(hung, signal.SIGSTOP)
    monkeypatch.setattr(launcher, "HUNG_AFTER_SECONDS", 3)
    monkeypatch.setattr(client_module, "HUNG_AFTER_SECONDS", 3600)  # missing headers must not wait this out
    assert Client(cli.folder).call("status").reply["pid"] != hung
    assert not is_running(hung)


def test_a_request_to_a_daemon_that_wakes_late_runs_once(cli, monkeypatch):
    pid = cli.json("status")["pid"]
    real_ensure = client_module.ensure_daemon

    def wake_first(paths, **options):
        os.kill(pid, signal.SIGCONT)
        return real_ensure(paths, **options)

    monkeypatch.setattr(client_module, "ensure_daemon", wake_first)
    find_store(cli.folder).config.write_text('log_level = "debug"')
    os.kill(pid, signal.SIGSTOP)
    Client(cli.folder).call("remember", {"text": "Otters hold hands."})
    cli.run("stop")
    assert find_store(cli.folder).log.read_text().count("remember took") == 1


def test_a_daemon_gives_way_to_a_newer_client_only(cli, monkeypatch):
    old = cli.json("status")["pid"]
    paths = find_store(cli.folder)
    monkeypatch.setattr(launcher, "VERSION", "0.0.1")
    assert launcher.ensure_daemon(paths).pid == old
    monkeypatch.setattr(launcher, "VERSION", "99.0.0")
    assert launcher.ensure_daemon(paths).pid != old
    assert not is_running(old)


def newer_install(paths, tmp_path, script):
    """Make the store remember a newer install, whose interpreter is this shell script."""
    python = tmp_path / "newer-python"
    python.write_text(f"#!/bin/sh\necho started >> '{tmp_path}/starts'\n{script}\n")
    python.chmod(0o700)
    with launcher.starts_held_off(paths):
        write_run_record(paths, "owner", {"pid": 0, "version": "99.0.0", "python": str(python)})
    return tmp_path / "starts"


def test_an_older_client_starts_the_newest_install_that_the_store_knows(cli, tmp_path):
    starts = newer_install(find_store(cli.folder), tmp_path, f"exec '{sys.executable}' \"$@\"")
    cli.run("status")
    assert starts.read_text() == "started\n"


def test_a_copied_store_cannot_name_the_program_to_start(cli, tmp_path, monkeypatch):
    paths = find_store(cli.folder)
    starts = newer_install(paths, tmp_path, "exit 1")
    monkeypatch.setenv("PI_LORE_HOME", str(shutil.copytree(paths.home, tmp_path / "copy")))
    cli.run("status")
    assert not starts.exists()


def test_a_crash_loop_backs_off(cli, tmp_path):
    paths = find_store(cli.folder)
    starts = newer_install(paths, tmp_path, "exit 1")
    for expected in ["ended while starting"] * 3 + ["the next try is in"]:
        with pytest.raises(UnavailableError, match=expected):
            launcher.ensure_daemon(paths)
    assert starts.read_text().count("started") == 3
    cli.run("stop")
    assert read_run_record(paths, "crashes") == {}


def test_a_daemon_that_hangs_while_starting_is_given_up(cli, tmp_path, monkeypatch):
    newer_install(find_store(cli.folder), tmp_path, "exec sleep 600")
    monkeypatch.setattr(launcher, "_START_WAIT_SECONDS", 0.5)
    with pytest.raises(UnavailableError, match="while starting"):
        launcher.ensure_daemon(find_store(cli.folder))


def test_an_idle_daemon_exits(cli):
    find_store(cli.folder).config.write_text("idle_minutes = 0.02")
    pid = cli.json("status")["pid"]
    wait_for(lambda: not is_running(pid), "the daemon to exit")
    assert Address.read(find_store(cli.folder)) is None


def test_a_daemon_that_is_signalled_closes_its_store(cli):
    pid = cli.json("status")["pid"]
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not is_running(pid), "the daemon to exit")
    assert "Stopped" in find_store(cli.folder).log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_daemon_takes_nothing_from_its_starter_but_the_keys_that_the_config_names(cli):
    find_store(cli.folder).config.write_text('[embedding]\napi_key_env = "NAMED_KEY"')
    env = {"PYTHONPATH": str(cli.folder), "OTHER_API_KEY": "a", "NAMED_KEY": "b", "PI_LORE_NOW": "2020-01-01"}
    pid = cli.json("status", env=env)["pid"]
    names = {entry.partition("=")[0] for entry in Path(f"/proc/{pid}/environ").read_text().split("\0")}
    assert names & env.keys() == {"NAMED_KEY"}
    assert Path(f"/proc/{pid}/cwd").readlink() == Path("/")


def test_the_store_is_private_ignored_by_git_and_its_log_holds_no_text(cli, monkeypatch):
    git(cli.folder, "init")
    monkeypatch.setenv("PI_LORE_HOME", ".pi/memory")
    paths = find_store(cli.folder)
    paths.config.write_text('log_level = "DEBUG"')
    (cli.folder / "src").mkdir()
    cli.run("remember", "the walrus is on call", cwd=cli.folder / "src")
    assert "walrus" in cli.run("recall", "walrus").stdout
    cli.run("stop")
    assert git(cli.folder, "status", "--porcelain") == ""
    assert [path for path in (paths.home, *paths.home.rglob("*")) if path.lstat().st_mode & 0o077] == []
    assert "recall took" in paths.log.read_text()
    assert "walrus" not in paths.log.read_text()


def test_a_store_that_git_tracks_is_refused(cli, monkeypatch):
    monkeypatch.setenv("PI_LORE_HOME", ".pi/memory")
    (cli.folder / ".pi" / "memory").mkdir(parents=True)
    (cli.folder / ".pi" / "memory" / "journal.db").touch()
    git(cli.folder, "init")
    git(cli.folder, "add", "--all")
    assert "may have come with the repository" in cli.run("status", check=False).stderr


def test_the_project_itself_cannot_be_the_store(cli):
    git(cli.folder, "init")
    assert "a folder of its own" in cli.run("status", env={"PI_LORE_HOME": "."}, check=False).stderr
    assert not (cli.folder / ".gitignore").exists()


def test_bad_requests_are_refused_and_the_daemon_goes_on(cli):
    client = Client(cli.folder)
    pid = client.call("status").reply["pid"]
    address = Address.read(client.paths)
    newer = json.dumps({"protocol": 99, "caller": {"cwd": "/"}}).encode()
    bodies = {b"{": "not JSON", b"[" * 100_000: "not JSON", b"{}": "needs", b" " * 2**26 + b"1": "over", newer: "older"}
    for body, expected in bodies.items():
        with closing(address.post("/op/status", body, 60)) as connection:
            assert expected in json.loads(connection.getresponse().read())["error"]["message"]
    with pytest.raises(BadInputError, match="colour"):
        client.call("status", {"colour": "red"})
    assert client.call("recall", {"query": "half a pair \ud83d"}).reply["results"] == []
    assert client.call("status").reply["pid"] == pid


def test_without_unix_sockets_it_listens_on_loopback_behind_a_token(lore, monkeypatch):
    paths = lore.store.paths
    paths.run.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("pi_lore.app.daemon.listener.HAS_UNIX_SOCKETS", False)
        with listening(paths) as (listener, address):
            assert (listener.family, listener.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
            server = threading.Thread(target=lambda: asyncio.run(Daemon(lore.store, address.token).run(listener)))
            server.start()
            with closing(Address(0, "", port=address.port).post("/op/status", b"", 60)) as stranger:
                assert stranger.getresponse().status == 401
            assert Client(lore.folder).call("complete", {"command": "status"}).reply == {"items": []}
            with closing(address.post("/stop", b"", 60)) as stop:
                stop.getresponse()
            server.join()


def test_an_unforeseen_failure_is_rebuilt_as_a_plain_error_whatever_else_is_imported():
    importlib.import_module("pi_lore.app.doctor")  # it has errors of its own, with other arguments
    assert type(error_from_code("failed", "recall failed")) is LoreError
