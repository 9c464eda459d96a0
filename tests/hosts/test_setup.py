"""Registering with Claude Code and Codex, in settings files as people save them."""

import json
import os
import time
import tomllib

import pytest
from pi_lore.app.hosts.health import describe_hooks
from pi_lore.app.hosts.registration import HostRegistration, is_registered
from pi_lore.core.errors import LoreError, SettingsError
from pi_lore.core.hosts import CLAUDE_CODE, CODEX
from pi_lore.core.text.decoding import decode_saved

from tests.support.cli import COMMAND

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify 'café'"}]}
SETTINGS = {"theme": "café", "hooks": {"PostToolUse": [THEIR_HOOK], "Stop": []}, "mcpServers": {"db": {"url": "x"}}}
PRETTY = json.dumps(SETTINGS, indent=2, ensure_ascii=False)
JSON_FILES = {
    "missing": None,
    "empty": b"",
    "blank": b"\xef\xbb\xbf \r\n",
    "bare": b"{}",
    "empty containers": b'{ "hooks" : {\n},"mcpServers":{ }, "n": 1.50, "big": 1e400 }\n\n',
    "two spaces": f"{PRETTY}\n".encode(),
    "one line": json.dumps(SETTINGS, separators=(",", ":")).encode(),
    "tabs, BOM and CRLF": json.dumps(SETTINGS, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": PRETTY.encode("utf-16"),
    "UTF-16 big-endian": f"\ufeff{PRETTY}".encode("utf-16-be"),
    "odd indentation": b'\n  {\n     "a": "}\\"",\n "hooks":\n {"Stop": [ ]\n  }   ,\n\t"a": 2\n}',
}
TOML = '# Mine\nmodel = "café" # why\n\n[mcp_servers.db]\n  command = "db"\n\n[tui]\nart = """\n[x]\n"""\n# the end\n'
TOML_FILES = {
    "missing": None,
    "empty": b"",
    "blank": b"\n\n",
    "comments": TOML.encode(),
    "no last newline": TOML.strip().encode(),
    "BOM and CRLF": TOML.replace("\n", "\r\n").encode("utf-8-sig"),
    "CRLF and no last newline": TOML.strip().replace("\n", "\r\n").encode(),
    "dotted": b'mcp_servers.db.command = "db"\n\n\n',
}


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    if content is not None:
        path.write_bytes(content)
    return path


def held(path):
    return path.read_bytes() if path.exists() else None


def parsed(content, parse=json.loads):
    return parse(text) if (text := decode_saved(content or b"").strip()) else {}


@pytest.mark.parametrize("content", JSON_FILES.values(), ids=JSON_FILES)
def test_claude_code_keeps_all_else_and_is_left_as_it_was(scratch_home, content):
    files = [save(scratch_home / name, content) for name in (".claude/settings.json", ".claude.json")]
    assert HostRegistration(CLAUDE_CODE).add() == files
    assert HostRegistration(CLAUDE_CODE).add() == [] and is_registered(CLAUDE_CODE)
    before, (settings, state) = parsed(content), (parsed(held(file)) for file in files)
    *theirs, ours = settings["hooks"]["PostToolUse"]
    assert theirs == before.get("hooks", {}).get("PostToolUse", [])
    assert ours["hooks"][0]["command"] == f"{COMMAND} hook claude-code"
    assert settings | {"hooks": 0} == before | {"hooks": 0}
    server = {"type": "stdio", "command": COMMAND, "args": ["mcp", "--with-hooks"]}
    assert state == before | {"mcpServers": before.get("mcpServers", {}) | {"pi-lore": server}}
    assert HostRegistration(CLAUDE_CODE).remove() == files
    assert [held(file) for file in files] == [content, content]


@pytest.mark.parametrize("content", TOML_FILES.values(), ids=TOML_FILES)
def test_codex_keeps_all_else_grants_no_trust_and_is_left_as_it_was(tmp_path, monkeypatch, content):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    config = save(tmp_path / "elsewhere" / "config.toml", content)
    assert HostRegistration(CODEX).add() == [config.with_name("hooks.json"), config]
    assert HostRegistration(CODEX).add() == []
    before, now = parsed(content, tomllib.loads), parsed(held(config), tomllib.loads)
    assert now["mcp_servers"].pop("pi-lore")["command"] == COMMAND
    assert now == {"mcp_servers": {}} | before
    HostRegistration(CODEX).remove()
    assert (held(config), held(config.with_name("hooks.json"))) == (content, None)


def test_removal_keeps_what_was_added_since(scratch_home):
    config, hooks = save(scratch_home / ".codex/config.toml", b"a = 1\n"), scratch_home / ".codex/hooks.json"
    HostRegistration(CODEX).add()
    later = '\n# About the screen\n[tui]\ntheme = "dark"\n'
    config.write_text(f'{config.read_text()}\n[mcp_servers."pi-lore".tools.read]\napproval_mode = "approve"\n{later}')
    edited = json.loads(hooks.read_text())
    edited["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    hooks.write_text(json.dumps(edited))
    HostRegistration(CODEX).remove()
    assert config.read_text().replace("\n\n\n", "\n\n") == f"a = 1\n{later}"
    assert json.loads(hooks.read_text()) == {"hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]}}


@pytest.mark.parametrize("host", [CLAUDE_CODE, CODEX], ids=lambda host: host.name)
def test_a_moved_install_changes_only_the_commands(host):
    HostRegistration(host).add()
    hooks, servers = HostRegistration(host).hooks.path, HostRegistration(host).servers.path
    edited = json.loads(hooks.read_text())
    edited["hooks"]["PostToolUse"].append(THEIR_HOOK)
    edited["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    hooks.write_text(json.dumps(edited, indent=2))
    if host is CODEX:
        limits = 'disabled_tools = ["forget"]\n[mcp_servers.pi-lore.env]\nPI_LORE_HOME = "/data"\n'
        servers.write_text(f'[mcp_servers.db]\ncommand = "db"\n{servers.read_text()}{limits}')
    else:
        servers.write_text(servers.read_text().replace('"type"', '"env": {"PI_LORE_HOME": "/data"}, "type"'))
    wanted = {file: file.read_text() for file in (hooks, servers)}
    assert HostRegistration(host).add() == []
    for file, text in wanted.items():
        file.write_text(text.replace(COMMAND, "/gone/pi-lore"))
    HostRegistration(host).add()
    assert {file: file.read_text() for file in wanted} == wanted


@pytest.mark.parametrize(("position", "is_told"), [(0, False), (1, True)])
def test_removal_says_when_codex_will_skip_the_users_own_hooks(cli, position, is_told):
    hooks, _ = HostRegistration(CODEX).add()
    edited = json.loads(hooks.read_text())
    edited["hooks"]["PostToolUse"].insert(position, THEIR_HOOK)
    hooks.write_text(json.dumps(edited))
    assert ("/hooks there" in cli.run("setup", "codex", "--remove").stdout) == is_told


def test_a_link_its_mode_and_a_server_added_by_hand_stay(scratch_home, tmp_path):
    real = save(tmp_path / "dotfile.json", PRETTY.encode())
    real.chmod(0o664)
    save(scratch_home / ".claude/settings.json", None).symlink_to(real)
    state = save(scratch_home / ".claude.json", b'{"mcpServers": {"pi-lore": {"command": "pi-lore", "args": ["mcp"]}}}')
    assert state not in HostRegistration(CLAUDE_CODE).add()
    assert "hook claude-code" in real.read_text() and real.stat().st_mode & 0o777 == 0o664
    assert state not in HostRegistration(CLAUDE_CODE).remove()
    assert real.read_text() == PRETTY and (scratch_home / ".claude/settings.json").is_symlink()


@pytest.mark.parametrize(
    ("host", "name", "content", "problem"),
    [
        (CLAUDE_CODE, ".claude/settings.json", b'{"a": 1,}', "not valid JSON"),
        (CLAUDE_CODE, ".claude/settings.json", b"[]", "an object as its whole content"),
        (CLAUDE_CODE, ".claude/settings.json", b'{"hooks": {"Stop": {}}}', "a list as `hooks.Stop`"),
        (CLAUDE_CODE, ".claude.json", b'{"a": "caf\xe9"}', "not UTF-8"),
        (CLAUDE_CODE, ".claude.json", b'{"mcpServers": []}', "an object as `mcpServers`"),
        (CLAUDE_CODE, ".claude.json", b"{}", "read-only"),
        (CODEX, ".codex/config.toml", b"model = ", "not valid TOML"),
        (CODEX, ".codex/config.toml", b"mcp_servers = {}", "inline"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_nothing_is_written(scratch_home, host, name, content, problem):
    path = save(scratch_home / name, content)
    path.chmod(0o444 if problem == "read-only" else 0o644)
    before = set(scratch_home.rglob("*"))
    with pytest.raises(SettingsError, match=f"{path} .*{problem}"):
        HostRegistration(host).add()
    assert not any(file.is_file() for file in set(scratch_home.rglob("*")) - before) and held(path) == content


def test_doctor_tells_of_hooks_that_do_not_fire_and_mends_a_moved_install_with_no_pi(cli, scratch_home):
    no_pi = {"PATH": os.defpath}
    assert "Registered with Claude Code" in cli.run("setup", "claude-code", env=no_pi).stdout
    assert "`recall_project`" in (guide := cli.run("skill", env=no_pi).stdout) and "memory_recall" not in guide
    settings = scratch_home / ".claude/settings.json"
    settings.write_text(settings.read_text().replace(COMMAND, "/gone/pi-lore"))
    checks = {each["check"]: each for each in cli.json("doctor", "--fix", env=no_pi, check=False)["checks"]}
    assert checks["Claude Code"]["state"] == "fixed" and not {"Pi", "bridge"} & set(checks)
    assert "/gone" not in settings.read_text() and "no session has opened" in describe_hooks(CLAUDE_CODE)

    (scratch_home / ".claude/projects/shop").mkdir(parents=True)
    time.sleep(0.02)  # files are dated by a coarser clock
    (scratch_home / ".claude/projects/shop/a.jsonl").touch()
    with pytest.raises(LoreError, match="registered and not firing"):
        describe_hooks(CLAUDE_CODE)
    cli.run("hook", "claude-code", stdin='{"hook_event_name": "PreToolUse"}')
    assert "last fired" in describe_hooks(CLAUDE_CODE)
