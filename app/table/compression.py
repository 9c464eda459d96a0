"""Compression and checkpoints."""

from ...core.api.checkpoints import CheckpointReply, CheckpointRequest
from ...core.api.compression import Compressed, CompressRequest
from ..operation import Operation, Tool

OPERATIONS = [
    Operation(
        "compress",
        "Shorten code, a log, a document or a conversation, with no model call.",
        CompressRequest,
        Compressed,
        "workspace.compression.compress:compress",
        tool=Tool(
            "memory_compress",
            "workspace",
            "Read a long file as an outline: signatures of code, distinct lines of a log, leads of a document.",
            ("path", "text", "strategy"),
        ),
        positional=("path",),
        stdin="text",
    ),
    Operation(
        "checkpoint",
        "Save, list, restore or delete snapshots of a task.",
        CheckpointRequest,
        CheckpointReply,
        "workspace.checkpoints.operations:checkpoint",
        slash=True,
        tool=Tool(
            "memory_checkpoint",
            "workspace",
            "Save a task's state at a milestone, or restore it to continue.",
            ("action", "task", "progress", "decisions", "files", "next_step"),
        ),
        positional=("action", "task"),
    ),
]
