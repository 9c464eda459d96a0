import os

import pytest

from tests.support.pi import TOOLS, Pi


@pytest.fixture
def pi(project, cli):
    """Real Pi in `project`. Its windows close before `cli` stops the daemon."""
    assert (TOOLS / "pi").exists(), "Pi is not installed. Run `make test`, which installs it under .tools/."
    driver = Pi(project, os.environ["PI_CODING_AGENT_DIR"])
    yield driver
    driver.close()
