"""`pi-lore restore`."""

from pathlib import Path

import click

from ....core.client import Client, DaemonAnswer
from ....core.errors import BadInputError
from ..running import confirm, json_option, print_answer


@click.command("restore")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option("--revive", is_flag=True, help="Also bring back what was forgotten, reset or pruned since.")
@click.option("--decline", is_flag=True, help="Restore nothing, and stop offering the backup of a deleted store.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def command(folder: Path | None, revive: bool, decline: bool, yes: bool, as_json: bool) -> None:
    """Put the memories back as they were in a backup, by default the newest.

    The present journal is kept as another backup. Notes that exist now are left as they are.
    """
    from ...restore import decline_offer, newest_backup, offered_backup, restore

    client = Client()
    if client.caller["in_agents_shell"]:
        raise BadInputError("Only the user can run `restore`. Ask them to run `pi-lore restore` in their own shell.")
    paths = client.paths
    if decline:
        if folder or revive:
            raise BadInputError("--decline restores nothing. Leave out the folder and --revive, or --decline.")
        kept = decline_offer(paths)
        text = f"Nothing was restored. The backup stays in {kept} until you delete it."
        print_answer(DaemonAnswer({"backup": str(kept), "previous": None}, text), as_json)
        return
    folder = folder.absolute() if folder else offered_backup(paths) or newest_backup(paths)
    if not yes:
        confirm(f"Replace the memory of every project with the backup {folder}?")
    restored = restore(paths, folder, revive=revive)
    reply = {"backup": str(restored.backup), "previous": restored.previous and str(restored.previous)}
    print_answer(DaemonAnswer(reply, restored.describe()), as_json)
