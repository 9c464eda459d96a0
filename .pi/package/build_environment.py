"""Build the Python environment of a `pi install`. The bridge runs this, with only the standard library at hand.

Arguments: the folder to build in, the package's folder, and the files and folders in it that make the wheel.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

WINDOWS = os.name == "nt"
# The bridge starts this without a console. Windows would open one for each step, and closing it would end the build.
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
PROGRESS_SECONDS = 2
BARE_ENVIRONMENT_BYTES = 40 * 10**6


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runtime = folder.parent
        self.log = self.runtime / "build.log"
        self.progress = self.runtime / "progress.txt"
        self.python = folder / ("Scripts/python.exe" if WINDOWS else "bin/python")
        self.command = self.python.with_name("pi-lore.exe" if WINDOWS else "pi-lore")

    @property
    def is_ready(self) -> bool:
        return (self.folder / "ready").exists() and self.python.exists()

    def install(self, source: Path, parts: list[str]) -> bool:
        self.log.write_bytes(b"")
        # A copy, since building a wheel leaves files beside the source.
        with tempfile.TemporaryDirectory(prefix="pi-lore-") as copy:
            for part in parts:
                if (source / part).is_dir():
                    shutil.copytree(source / part, Path(copy, part), ignore=shutil.ignore_patterns("__pycache__"))
                else:
                    shutil.copy(source / part, Path(copy, part))
            return self._with_uv(copy) or self._with_pip(copy)

    def _with_uv(self, source: str) -> bool:
        uv = shutil.which("uv")
        return uv is not None and self._attempt(
            [uv, "venv", "--python", sys.executable, self.folder],
            [uv, "pip", "install", "--python", self.python, "--compile-bytecode", source],
        )

    def _with_pip(self, source: str) -> bool:
        return self._attempt(
            [sys.executable, "-I", "-m", "venv", self.folder],
            [self.python, "-I", "-m", "pip", "install", "--no-input", "--no-user", "--prefer-binary", source],
        )

    def _attempt(self, create: list[str | Path], install: list[str | Path]) -> bool:
        shutil.rmtree(self.folder, ignore_errors=True)
        steps = {
            "creating a Python environment": create,
            "installing packages": install,
            "checking": [self.python, "-I", "-c", "import kuzu, lancedb, pi_lore.core"],
        }
        with self.log.open("ab") as log:
            for number, (step, command) in enumerate(steps.items(), start=1):
                process = subprocess.Popen(command, cwd=self.runtime, stdout=log, stderr=log, creationflags=NO_WINDOW)
                while process.returncode is None:
                    done = f" ({self._done_so_far()})" if command is install else ""
                    self.progress.write_text(f"{number}/{len(steps)} {step}{done}", encoding="utf-8")
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(PROGRESS_SECONDS)
                if process.returncode:
                    return False
        return True

    def _done_so_far(self) -> str:
        """pip and uv both fetch every package before they unpack any into the environment."""
        size = 0
        for folder, _, names in os.walk(self.folder):
            with suppress(OSError):  # the installer moves files meanwhile
                size += sum(Path(folder, name).lstat().st_size for name in names)
        if size > BARE_ENVIRONMENT_BYTES:
            return f"{size // 10**6:,} MB of about 1.2 GB"
        lines = self.log.read_bytes().splitlines()
        fetched = sum(line.startswith((b"Collecting ", b" Downloaded ")) for line in lines)
        return f"{fetched} fetched, about 1.2 GB in all"

    def retire_older(self) -> None:
        """The environment before this one stays, since a daemon of another store may still run from it."""
        others = [ready for ready in self.runtime.glob("env-*/ready") if ready.parent != self.folder]
        previous = max(others, key=lambda ready: ready.stat().st_mtime).parent if others else None
        if previous:
            # A daemon gives way only to a higher version number, and an update need not bring one.
            subprocess.run([self.command, "stop"], capture_output=True, check=False, creationflags=NO_WINDOW)
        for folder in set(self.runtime.glob("env-*")) - {self.folder, previous}:
            shutil.rmtree(folder, ignore_errors=True)

    def link_command(self, folder: Path) -> bool:
        """Put `pi-lore` in `folder`, unless another install has its own there."""
        path = folder / ("pi-lore.cmd" if WINDOWS else "pi-lore")
        try:
            if path.exists() and self.runtime.name not in (path.read_text() if WINDOWS else str(path.readlink())):
                return False
            folder.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if WINDOWS:
                path.write_text(f'@"{self.command}" %*\n')
            else:
                path.symlink_to(self.command)
        except OSError:
            return False
        return True

    def offer_command(self) -> str:
        """Make `pi-lore` a command in the user's shell and in Pi's, and say how to run it."""
        self.link_command(self.runtime.parent / "bin")
        folder = Path.home() / ".local" / "bin"
        if not self.link_command(folder):
            return f"Its shell command is {self.command}."
        if folder in map(Path, os.get_exec_path()):
            return "Its shell command is `pi-lore`."
        return f"To run `pi-lore` in a shell, add {folder} to your PATH."


def main(folder: str, source: str, *parts: str) -> None:
    build = Build(Path(folder))
    build.runtime.mkdir(parents=True, exist_ok=True)
    if sys.platform != "win32":
        with suppress(OSError):
            os.nice(10)
    # SQLite has the standard library's one portable lock, and it is released if this process dies.
    with closing(sqlite3.connect(build.runtime / "build.lock", timeout=3600)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        if build.is_ready:
            return
        try:
            if not build.install(Path(source), list(parts)):
                sys.exit(f"pi-lore could not install its packages. See {build.log}, then run /reload to try again.")
            build.retire_older()
            advice = build.offer_command()
            (build.folder / "ready").touch()
        finally:
            build.progress.unlink(missing_ok=True)
    print(f"pi-lore is installed. {advice}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (OSError, sqlite3.Error) as error:
        sys.exit(f"pi-lore could not build its environment: {error}. Mend that, then run /reload.")
