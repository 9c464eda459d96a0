"""The installed `pi-lore` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("pi-lore"))


class Cli:
    def __init__(self, project):
        self.folder = project

    def run(self, *arguments: object, cwd: Path | None = None, env: dict[str, str] | None = None, stdin="", check=True):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=cwd or self.folder,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)
