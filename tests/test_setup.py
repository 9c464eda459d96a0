"""Registering the bridge in Pi's settings."""

import json

import pytest
from pi_lore.app.registration import register, registered_bridges
from pi_lore.core.errors import SettingsError
from pi_lore.core.paths import agent_folder

from tests.support.pi import CHECKOUT

SETTINGS = {"theme": "café", "packages": ["npm:other", {"source": "./local", "skills": []}]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_registers_once_and_keeps_other_settings(encoding):
    path = agent_folder() / "settings.json"
    path.write_bytes(json.dumps(SETTINGS, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode(encoding))
    assert registered_bridges() == []
    assert (register(), register()) == (True, False)
    assert json.loads(path.read_bytes()) == SETTINGS | {"packages": [*SETTINGS["packages"], str(CHECKOUT)]}
    assert registered_bridges() == [str(CHECKOUT)]


def test_replaces_the_entry_of_an_earlier_install_and_keeps_a_link(tmp_path):
    earlier = "/gone/site-packages/pi_lore/pi/pi-lore.ts"
    (tmp_path / "dotfile.json").write_text(json.dumps({"packages": [earlier]}))
    (agent_folder() / "settings.json").symlink_to(tmp_path / "dotfile.json")
    (agent_folder() / "lore-runtime").mkdir()
    (agent_folder() / "lore-runtime" / "setup.json").write_text(json.dumps({"source": earlier}))
    register()
    assert json.loads((tmp_path / "dotfile.json").read_text()) == {"packages": [str(CHECKOUT)]}


@pytest.mark.parametrize("text", ['{"theme": "dark",}', "[]", '{"packages": "npm:other"}'])
def test_leaves_settings_that_it_cannot_read(text):
    path = agent_folder() / "settings.json"
    path.write_text(text)
    with pytest.raises(SettingsError, match=r"settings\.json"):
        register()
    assert path.read_text() == text
