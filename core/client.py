"""Calling a store's daemon from Python. It imports little, since a command's whole run is budgeted at 300 ms."""

import json
import os
import select
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any

from .address import Address
from .errors import BadInputError, UnavailableError, error_from_code
from .git.layout import project_root
from .hosts import HOSTS
from .launcher import HUNG_AFTER_SECONDS, ensure_daemon, is_outdated
from .limits import MAX_REQUEST_BYTES
from .paths import agent_folder, daemons_spelling, find_store
from .version import PROTOCOL

_ATTEMPTS = 3
# Even a busy daemon sends its headers at once. After this long, the launcher is asked whether it hangs.
_HEADERS_SECONDS = 2
# Variables that mark an agent's shell, set by Pi, by our hook in Claude Code, and by Codex.
_AGENTS_SHELL_MARKS = ("PI_SESSION_ID", "PI_LORE_SESSION", "CODEX_THREAD_ID")


@dataclass(frozen=True)
class DaemonAnswer:
    reply: dict[str, Any]
    text: str


class Client:
    """Acts on the project of `folder`, and starts the daemon when none runs. Threads may share one."""

    def __init__(self, folder: Path | None = None, surface: str = "cli") -> None:
        folder = (folder or current_folder()).absolute()
        self.paths = find_store(folder)
        root = project_root(folder)
        self._holder = root if self.paths.home.is_relative_to(root.resolve()) else None
        self.caller: dict[str, Any] = {
            "cwd": daemons_spelling(folder),
            "surface": surface,
            "in_agents_shell": any(map(os.environ.get, _AGENTS_SHELL_MARKS)),
            "model": _agents_model(),
            "timezone": _local_zone(),
            "now": os.environ.get("PI_LORE_NOW") or None,
            "agent_dir": daemons_spelling(agent_folder()),
            "session_dir": daemons_spelling(os.environ.get("PI_CODING_AGENT_SESSION_DIR", "")) or None,
            "host_homes": {name: daemons_spelling(host.home) for name, host in HOSTS.items()},
        }

    def call(
        self,
        name: str,
        request: Mapping[str, Any] | None = None,
        *,
        on_event: Callable[[dict[str, Any]], None] | None = None,
        credentials: bool = False,
    ) -> DaemonAnswer:
        """Run an operation. Progress and notices go to `on_event`; a failure is raised as a `LoreError`."""
        caller = self.caller | ({"env": dict(os.environ)} if credentials else {})
        body = json.dumps({"protocol": PROTOCOL, "caller": caller, "request": dict(request or {})}).encode()
        if len(body) > MAX_REQUEST_BYTES:
            raise BadInputError(f"The request is over {MAX_REQUEST_BYTES:,} bytes. Send less at a time.")
        connection, response = self._send(f"/op/{name}", body)
        with closing(connection):
            for event in _events(response):
                if "error" in event:
                    raise error_from_code(event["error"]["code"], event["error"]["message"])
                if "reply" in event:
                    return DaemonAnswer(event["reply"], event["text"])
                if on_event:
                    on_event(event)
        raise UnavailableError(
            f"The daemon stopped before it answered `{name}`. Check whether that took effect, then run it again."
        )

    def _send(self, path: str, body: bytes) -> tuple[HTTPConnection, HTTPResponse]:
        """The daemon sends its headers before it starts on a request, so one that got none is safe to repeat."""
        if self._holder and not self._holder.exists():  # starting a daemon would make the old folder again
            raise BadInputError(f"{self._holder} was moved or deleted, with its memory. Start again where it is now.")
        address = Address.read(self.paths)
        if address is None or is_outdated(address):
            address = ensure_daemon(self.paths)
        for _ in range(_ATTEMPTS):
            connection = None
            try:
                connection = address.post(path, body, HUNG_AFTER_SECONDS)
                if not select.select([connection.sock], [], [], _HEADERS_SECONDS)[0]:
                    # The request stays open: a daemon that wakes answers it, and one that is killed drops it.
                    ensure_daemon(self.paths, hung=address)
                connection.sock.settimeout(4 * HUNG_AFTER_SECONDS)  # a working daemon sends a blank line more often
                return connection, connection.getresponse()
            except (OSError, HTTPException) as error:
                if connection:
                    connection.close()
                    if isinstance(error, TimeoutError):
                        raise UnavailableError("The daemon does not answer. Run `pi-lore stop`.") from error
                address = ensure_daemon(self.paths)
        raise UnavailableError(f"The daemon keeps dropping the connection. See {self.paths.log}.")


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError as error:
        raise BadInputError("The current folder no longer exists. Change to your project's folder.") from error


def _events(response: HTTPResponse) -> Iterator[dict[str, Any]]:
    """Ends early when the daemon does, which the caller reports."""
    try:
        while (line := response.readline()).endswith(b"\n"):
            if line.strip():
                yield json.loads(line)
    except (OSError, HTTPException):
        return


def _local_zone() -> str:
    """The zone's name where the system gives one, since an offset is wrong for half the year."""
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    name = name.rpartition("zoneinfo/")[2]
    return name if "/" in name and name[0].isalpha() and "," not in name else time.strftime("%z")


def _agents_model() -> dict[str, str] | None:
    """Pi names its model to the commands that the model runs."""
    provider, model = os.environ.get("PI_PROVIDER"), os.environ.get("PI_MODEL")
    return {"provider": provider, "id": model} if provider and model else None
