"""The socket that the daemon listens on, which only its user can reach."""

import os
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...core.address import Address, remove_run_record
from ...core.paths import StorePaths
from ...core.version import VERSION

HAS_UNIX_SOCKETS = sys.platform != "win32"
_MAX_SOCKET_PATH_BYTES = 100  # the limit is 104 on macOS and 108 on Linux
_BACKLOG = 512
_PREFIX = "pi-lore-"


@contextmanager
def listening(paths: StorePaths) -> Generator[tuple[socket.socket, Address]]:
    _remove_killed_daemons_socket(paths)
    with ExitStack() as cleanup:
        if not HAS_UNIX_SOCKETS:
            listener = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
            address = Address(os.getpid(), VERSION, port=listener.getsockname()[1], token=secrets.token_urlsafe(32))
        else:
            paths.run.chmod(0o700)
            path = paths.run / "daemon.sock"
            if len(os.fsencode(path)) > _MAX_SOCKET_PATH_BYTES:
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX, dir="/tmp"))
                path = Path(folder, "daemon.sock")
            path.unlink(missing_ok=True)
            listener = socket.socket(socket.AF_UNIX)
            listener.bind(str(path))
            listener.listen(_BACKLOG)
            cleanup.callback(path.unlink, missing_ok=True)
            address = Address(os.getpid(), VERSION, socket=str(path))
        cleanup.enter_context(listener)
        address.write(paths)
        cleanup.callback(remove_run_record, paths, "address")
        yield listener, address


def _remove_killed_daemons_socket(paths: StorePaths) -> None:
    if (stale := Address.read(paths)) and stale.socket:
        Path(stale.socket).unlink(missing_ok=True)
        if (folder := Path(stale.socket).parent).name.startswith(_PREFIX):
            shutil.rmtree(folder, ignore_errors=True)
