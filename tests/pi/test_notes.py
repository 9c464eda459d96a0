"""Another agent's note reaches Pi."""

import os

import anyio
from mcp import Client, StdioServerParameters

from tests.support.cli import COMMAND


def test_a_note_saved_over_mcp_is_injected(pi, project):
    async def remember():
        server = StdioServerParameters(command=COMMAND, args=["mcp"], cwd=project, env=dict(os.environ))
        async with Client(server) as client:
            for scope, text in ((".", "through the Heron gateway"), ("other/project", "through the Osprey gateway")):
                saved = await client.call_tool("remember", {"content": f"Invoice refunds go {text}.", "scope": scope})
                assert not saved.is_error

    anyio.run(remember)
    pi.configure("[injection]\ndeadline_ms = 60000\ncold_deadline_ms = 60000")
    pi.print("Which gateway do invoice refunds go through?")
    (block,) = pi.model.requests[-1].blocks
    assert "Heron gateway" in block
    assert "Osprey" not in block
