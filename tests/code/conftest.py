import pytest

from tests.support.lore import git


@pytest.fixture
def write(project):
    """Write files, given by path, into a git project."""
    git(project, "init")

    def write_files(files):
        for path, content in files.items():
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write_files
