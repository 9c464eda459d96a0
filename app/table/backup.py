"""Backups. Restoring one is a local command, since it must work when no daemon can start."""

from ...core.api.backup import Backup, BackupRequest
from ..operation import Operation

OPERATIONS = [
    Operation(
        "backup",
        "Copy the journal, the notes and the checkpoints, while Pi goes on running.",
        BackupRequest,
        Backup,
        "app.backup:backup",
        slash=True,
        positional=("folder",),
    ),
]
