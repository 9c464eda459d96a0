import pytest
from pi_lore.app.services import start_services
from pi_lore.core.errors import SettingsError
from pi_lore.core.paths import find_store
from pi_lore.core.settings.loader import load_settings

from tests.support.lore import git

CONFIG = 'exclude = ["~/privé"]\n\n[injection]\nbudget_tokens = 700\n'


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode("utf-8-sig"),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.encode("utf-16"),
        CONFIG.encode("utf-16-le"),
        CONFIG.replace("injection", "Injection").replace("budget_tokens", "Budget-Tokens").encode(),
        CONFIG.replace("700", '"700"').encode(),
    ],
)
def test_config_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "lore.toml").write_bytes(saved)
    settings = load_settings(tmp_path / "lore.toml")
    assert (settings.exclude, settings.injection.budget_tokens) == (["~/privé"], 700)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"[injection]\nbudget_tokns = 1", "did you mean `injection.budget_tokens`"),
        (b"budget_tokens = 500", "did you mean `injection.budget_tokens`"),
        (b"[injektion]\nenabled = true", "did you mean `injection`"),
        (b"[injection]\nbudget_tokens = -1", "`injection.budget_tokens`: Input should be greater"),
        (b"home = ", "not valid TOML"),
        (CONFIG.encode("cp1252"), "Save it as UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 2**20 + b"\n", "is over 1,048,576 bytes"),
        (b'exclude = ["~/a"]\nExclude = ["~/b"]', "`exclude` twice"),
        (b"[learning]\nenabled = false\n[Learning]\nevery = 3", "`learning` twice"),
        (b'exclude = ["~clients"]', r"`exclude`: .* Did you mean ~/clients\?$"),
        ("log_level =\xa0'info'".encode(), "non-breaking"),
        ("\nlog_level = \u201cinfo\u201d\n".encode(), "curly quotes"),
        (rb'home = "C:\Users\me"', "single quotes"),
        (b"weekly_backups = False", "lower case"),
    ],
    ids=range(15),
)
def test_a_mistake_is_named(tmp_path, saved, message):
    (tmp_path / "lore.toml").write_bytes(saved)
    with pytest.raises(SettingsError, match=message):
        load_settings(tmp_path / "lore.toml")


def test_a_choice_may_be_in_any_letter_case(lore):
    lore.configure('log_level = "DEBUG"\n[embedding]\nprovider = "None"\nmodel = "Org/Model"')
    settings = lore.store.settings
    assert (settings.log_level, settings.embedding.provider, settings.embedding.model) == ("debug", "none", "Org/Model")


def test_a_change_takes_effect_without_a_restart(lore):
    assert lore.store.settings.injection.budget_tokens == 1000
    lore.configure(CONFIG)
    assert lore.store.settings.injection.budget_tokens == 700


def test_exclude_covers_subfolders_and_patterns(lore, scratch_home, tmp_path):
    lore.configure('exclude = [" ~/clients ", "secret-*", "", "privé"]')
    excludes = lore.store.settings.excludes
    assert excludes(scratch_home / "clients" / "a" / "src")
    assert excludes(tmp_path / "secret-plan" / "src")
    assert excludes(tmp_path / "prive\u0301")
    assert not excludes(scratch_home / "clients-public")


def test_a_relative_store_starts_at_the_top_of_the_project(project, monkeypatch):
    git(project, "init")
    (project / "src").mkdir()
    find_store(project).config.write_text('home = ".pi/memory"')
    assert find_store(project / "src").home == project / ".pi" / "memory"
    monkeypatch.setenv("PI_LORE_HOME", "elsewhere")
    assert find_store(project / "src").home == project / "elsewhere"


def test_a_part_that_a_mistake_kept_from_starting_leaves_status_once_it_runs(lore):
    lore.configure("[embedding]\nmodle = 1")
    start_services(lore.store)
    assert "embedding.model" in lore.store.problems["Embedding"]
    lore.configure("")
    assert not {"Embedding", "Index"} & lore.run("status").problems.keys()
