"""The dashboard's port, which opens on the first request for a link."""

import socket
import subprocess
import sys
import threading

from ...core.api.dashboard import DashboardLink, DashboardRequest
from ...memory.call import Call
from ...memory.store import Part, Store
from ..daemon.http import QuietServer
from .site import Site


class Dashboard(Part):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        listener = socket.create_server(("127.0.0.1", 0))
        self.site = Site(store, listener.getsockname()[1])
        self._server = QuietServer(self.site)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="dashboard", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.stop()
        self._thread.join()


def dashboard(call: Call, request: DashboardRequest) -> DashboardLink:
    site = call.store.part(Dashboard).site
    if request.open:
        _open_in_browser(call, site.new_link(call.caller))
    return DashboardLink(url=site.new_link(call.caller))  # a second one, since the browser uses up the first


def _open_in_browser(call: Call, url: str) -> None:
    """With the caller's environment, which names their display and browser."""
    bridges = [bridge for bridge in call.store.bridges.connected() if bridge.caller.bridge_id == call.caller.bridge_id]
    opener = subprocess.Popen(
        [sys.executable, "-I", "-m", "webbrowser", "-t", url],
        env=call.caller.env or (bridges[0].caller.env if bridges else None),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=opener.wait, name="browser", daemon=True).start()
