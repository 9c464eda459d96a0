"""`pi-lore mcp`."""

from pathlib import Path

import click

from ....core.client import current_folder
from ..running import json_option


@click.command("mcp")
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project's folder, for a client that starts its servers elsewhere.",
)
@json_option
def command(project: Path | None, as_json: bool) -> None:
    """Serve this memory to another agent, by MCP on standard input and output."""
    import anyio
    from mcp.server.stdio import stdio_server

    from ...mcp.server import build_server

    server = build_server(project or current_folder())

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)
