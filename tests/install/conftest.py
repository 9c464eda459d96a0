"""Installs from outside the checkout, of its last commit. They download a lot, so `make install-test` runs them."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.dist import build
from tests.support.lore import git, wait_for
from tests.support.pi import CHECKOUT, TOOLS, Pi

PYENV = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")


@pytest.fixture(autouse=True)
def download_caches(monkeypatch):
    for variable in ("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache"):
        monkeypatch.setenv(variable, str(TOOLS.parent / "cache" / variable.partition("_")[0].lower()))


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """The wheel and the npm tarball, by suffix."""
    return {path.suffix: path for path in build(tmp_path_factory.mktemp("dist"))}


@pytest.fixture
def python(version):
    found = [*PYENV.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    return found[0] or pytest.skip(f"Python {version} is not installed")


@pytest.fixture
def pi(project, cli, tmp_path, version, python):
    """Real Pi with no bridge loaded, and with little on its PATH but the Python of the test's `version`."""
    commands = tmp_path / "bin"
    commands.mkdir()
    (commands / f"python{version}").symlink_to(python)
    driver = Pi(project, os.environ["PI_CODING_AGENT_DIR"])
    driver.extensions = []
    driver.env |= {"PI_LORE_PYTHON": None, "PATH": os.pathsep.join([str(commands), str(TOOLS), os.defpath])}
    yield driver
    driver.close()


@pytest.fixture
def uv(pi, tmp_path):
    """Puts uv on Pi's PATH."""
    found = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "bin" / "uv").symlink_to(found or pytest.skip("uv is not installed"))
    return found


@pytest.fixture
def origin(tmp_path):
    """A clone of the checkout, and the URL under which git serves it on loopback."""
    clone = tmp_path / "served" / "owner" / "pi-lore"
    git(tmp_path, "clone", "--quiet", str(CHECKOUT), str(clone))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    daemon = Path(git(tmp_path, "--exec-path")) / "git-daemon"
    options = [f"--base-path={tmp_path / 'served'}", "--export-all", "--listen=127.0.0.1", f"--port={port}"]
    with subprocess.Popen([daemon, *options]) as server:
        url = f"git://127.0.0.1:{port}/owner/pi-lore"
        try:
            wait_for(lambda: not subprocess.run(["git", "ls-remote", url], capture_output=True).returncode, "git")
            yield clone, url
        finally:
            server.terminate()
