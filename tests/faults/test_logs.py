"""The daemon's log."""

import logging

import pytest
from pi_lore.app.daemon.logs import start_logging

log = logging.getLogger("pi_lore.anywhere")


@pytest.fixture
def log_file(lore):
    """The daemon's logging, started in this process and taken down afterwards."""
    path, root = lore.store.paths.log, logging.getLogger()
    path.parent.mkdir()
    before = list(root.handlers)
    start_logging(lore.store.paths)
    yield path
    for handler in set(root.handlers).difference(before):
        root.removeHandler(handler)
        handler.close()
    logging.getLogger("pi_lore").setLevel(logging.NOTSET)
    logging.raiseExceptions = True


def test_it_rotates_at_two_megabytes_and_keeps_three_older_files(log_file):
    for number in range(110):
        log.info("line %d %s", number, "." * 100_000)
    files = sorted(log_file.parent.iterdir())
    assert [file.name for file in files] == ["daemon.log", "daemon.log.1", "daemon.log.2", "daemon.log.3"]
    assert max(file.stat().st_size for file in files) <= 2 * 2**20
    assert "line 109 " in log_file.read_text()


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", ["INFO", "WARNING", "ERROR"]),
        ('log_level = "debug"', ["DEBUG", "INFO", "WARNING", "ERROR"]),
        ('log_level = "Error"', ["ERROR"]),
        ("log_level = ", ["INFO", "WARNING", "ERROR"]),
    ],
)
def test_it_follows_the_setting_without_a_restart(lore, log_file, config, expected):
    lore.configure(config)
    for write in (log.debug, log.info, log.warning, log.error):
        write("something")
    assert [line.split()[2] for line in log_file.read_text().splitlines()] == expected


def test_it_holds_nothing_that_an_exception_or_a_library_quotes(lore, log_file):
    lore.configure('log_level = "debug"')
    prompt = "the walrus is on call"
    try:
        try:
            int(prompt)
        except ValueError as error:
            raise KeyError(prompt) from error
    except KeyError:
        log.exception("recall failed")
    library = logging.getLogger("some_library")
    library.error("Cannot embed %s", prompt)
    library.warning(f"Cannot embed {prompt}")
    written = log_file.read_text()
    assert all(part in written for part in ("recall failed", "KeyError", "ValueError", "ERROR some_library"))
    assert "walrus" not in written
