"""Notes in real Pi: from another agent, out to a remote, and on the dashboard."""

import os
import re

import anyio
import httpx
from mcp import Client, StdioServerParameters

from tests.support.cli import COMMAND
from tests.support.lore import git, wait_for


def test_a_note_saved_over_mcp_is_injected(pi, project):
    async def remember():
        server = StdioServerParameters(command=COMMAND, args=["mcp"], cwd=project, env=dict(os.environ))
        async with Client(server) as client:
            for scope, text in ((".", "through the Heron gateway"), ("other/project", "through the Osprey gateway")):
                saved = await client.call_tool("remember", {"content": f"Invoice refunds go {text}.", "scope": scope})
                assert not saved.is_error

    anyio.run(remember)
    pi.configure("")
    pi.print("Which gateway do invoice refunds go through?")
    (block,) = pi.model.requests[-1].blocks
    assert "Heron gateway" in block
    assert "Osprey" not in block


def test_sync_and_the_dashboard_as_slash_commands(pi, cli, tmp_path):
    remote, opened, browser = tmp_path / "remote.git", tmp_path / "opened", tmp_path / "browser"
    git(tmp_path, "init", "--quiet", "--bare", remote.name)
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    browser.chmod(0o700)
    pi.configure(f'[notes]\nremote = "{remote}"')
    cli.run("remember", "Deploys go out on Tuesdays.")
    window = pi.rpc(env={"BROWSER": str(browser)})
    assert "0 changes pulled, 1 pushed" in window.slash("/memory-sync")
    assert "Tuesdays" in git(remote, "show", "main")

    (pi.agent_dir / "lore/notes/global/key.md").write_text("Use ghp_" + "a1B2c3D4e5F6" * 3)
    window.confirms = False
    window.slash("/memory-sync")
    assert "key.md" not in git(remote, "ls-tree", "-r", "main")
    window.confirms = True
    assert "1 pushed" in window.slash("/memory-sync")

    shown = re.search(r"http://127\.0\.0\.1:\S+", window.slash("/memory-dashboard")).group()
    wait_for(opened.exists, "the browser to open")
    assert [httpx.get(link, trust_env=False).status_code for link in (opened.read_text().strip(), shown)] == [200, 200]
    assert pi.model.requests == []
