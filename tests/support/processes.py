"""Looking at the processes that a test has started."""

import subprocess
from contextlib import suppress
from pathlib import Path

from pi_lore.core.address import read_run_record


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def processes_of(folder, program=""):
    """Those that work in `folder` or name it on their command line. None are found where there is no /proc."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            seen = f"{(process / 'cwd').readlink()} {(process / 'cmdline').read_bytes()}"
            if str(folder) in seen and program in seen:
                found.append(process.name)
    return found


def graph_pid(paths):
    return read_run_record(paths, "graph").get("pid")
