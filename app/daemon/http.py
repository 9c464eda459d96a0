"""What the daemon's socket and the dashboard's port share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp

from ...core.errors import BadInputError
from ...core.limits import MAX_REQUEST_BYTES


class QuietServer(uvicorn.Server):
    """uvicorn without its ten ticks a second, so that an idle daemon uses no CPU."""

    def __init__(self, app: ASGIApp, on_exit: Callable[[], None] | None = None) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=300,
                timeout_graceful_shutdown=5,
            )
        )
        self._on_exit = on_exit
        self._wake: Callable[[], object] | None = None

    def stop(self) -> None:
        """Safe from any thread."""
        self.should_exit = True
        if self._wake:
            self._wake()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.stop()

    async def main_loop(self) -> None:
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake = lambda: loop.call_soon_threadsafe(stopped.set)
        if not self.should_exit:
            await stopped.wait()
        self._wake = None
        if self._on_exit:
            self._on_exit()


@dataclass(frozen=True)
class Body:
    content: bytes
    too_large: bool = False

    def checked(self) -> bytes:
        if self.too_large:
            raise BadInputError(f"The request is over {MAX_REQUEST_BYTES:,} bytes. Send less at a time.")
        return self.content


async def read_body(request: Request) -> Body:
    """What is over the limit is read and dropped, so that the sender gets to see the refusal."""
    chunks: list[bytes] = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size <= MAX_REQUEST_BYTES:
            chunks.append(chunk)
    return Body(b"".join(chunks)) if size <= MAX_REQUEST_BYTES else Body(b"", too_large=True)
